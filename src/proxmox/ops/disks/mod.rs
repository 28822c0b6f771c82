//! A VM's disks and a container's mount points.

mod add;
mod attach;
mod delete;
mod detach;
pub mod eject_cd;
mod grow;
pub mod import;
pub mod insert_cd;
mod move_disk;

use super::prelude::*;
use crate::model::operations::disk::{self, DISK, PATH, SLOT, STORAGE};
use crate::model::operations::{cdrom, import_disk};

/// In menu order.
pub const ALL: &[Registered] = &[
    (&disk::ADD, &add::Add),
    (&disk::GROW, &grow::Grow),
    (&disk::MOVE, &move_disk::Move),
    (&disk::DETACH, &detach::Detach),
    (&disk::ATTACH, &attach::Attach),
    (&disk::DELETE, &delete::Delete),
    (&cdrom::INSERT, &insert_cd::Insert),
    (&import_disk::IMPORT_DISK, &import::ImportDisk),
    (&cdrom::EJECT, &eject_cd::Eject),
];

fn applies(subject: Subject<'_>, access: &Access) -> Result<(), String> {
    unlocked(permitted(subject, access, "VM.Config.Disk")?)
}

/// For operations that would leave a template with a disk that is not a base image, or change a disk on which its
/// clones depend.
fn applies_but_to_templates(subject: Subject<'_>, access: &Access) -> Result<(), String> {
    applies(subject, access)?;
    unless(matches!(subject, Subject::Guest(guest) if guest.is_template()), "a template")
}

fn refuse_template(edit: &Edit, plan: &mut Plan) {
    if edit.next.is_template() {
        plan.fail("it is a template, whose disks are the base of its clones; do this to a clone");
    }
}

fn path_for_containers(is_vm: bool) -> Prefill {
    Prefill { unsuited: if is_vm { &[PATH.info] } else { &[] }, ..Prefill::default() }
}

/// Left to itself the server makes raw files, which take no snapshots.
fn format_on(edit: &Edit, storage: &str) -> Option<&'static str> {
    let holds_files = StorageType(edit.inspected.survey.resources.storage_type(storage)).holds_files();
    (holds_files && edit.inspected.place.is_vm()).then_some("qcow2")
}

/// The guest's drives in these roles, and its node's storages.
async fn choices(cluster: &Cluster, request: &Request, roles: &[DiskRole]) -> Result<Vec<Choice>> {
    let (survey, place) = (cluster.survey().await?, cluster.locate(guest_of(request)?).await?);
    let drives = cluster.client.next_config(&place).await?.drives();
    let disks = drives.iter().filter(|drive| roles.contains(&drive.role)).map(Drive::to_disk).map(|disk| {
        let note =
            listed(disk.size.map(|size| size.to_string()).into_iter().chain(disk.volume.map(|it| it.to_string())));
        choice_for(&DISK, disk.slot, note)
    });
    Ok(disks.chain(target::choices(&survey, &place.node, &STORAGE, target::disk_content(place.kind))).collect())
}

/// The drive that the request names, if it has one of these roles and no pending change.
fn named(edit: &Edit, request: &Request, roles: &[DiskRole], plan: &mut Plan) -> Result<Option<Drive>> {
    let slot = request.required(&DISK)?.to_lowercase();
    let suitable: Vec<Drive> = edit.next.drives().into_iter().filter(|drive| roles.contains(&drive.role)).collect();
    let found = suitable.iter().find(|drive| drive.slot == slot).cloned();
    if edit.inspected.config.get(&slot) != edit.next.get(&slot) {
        plan.fail(format!("a change to {} is pending; reboot the guest, or revert it, first", escaped(&slot)));
    } else if found.is_none() {
        let kind = if roles == [DiskRole::Unused] { "unused disk" } else { "disk" };
        let has = if suitable.is_empty() { "none".into() } else { listed(suitable.iter().map(|drive| &drive.slot)) };
        plan.fail(format!("it has no {kind} {}; it has {has}", escaped(&slot)));
    } else if plan.request().baseline.as_ref().is_some_and(|baseline| baseline.get(&slot) != edit.next.get(&slot)) {
        plan.fail(format!("someone has changed {slot} since you began; begin again"));
    } else {
        return Ok(found);
    }
    Ok(None)
}

/// The same, for work that needs a volume on a storage.
fn named_volume(
    edit: &Edit,
    request: &Request,
    roles: &[DiskRole],
    plan: &mut Plan,
) -> Result<Option<(Drive, VolumeId)>> {
    let Some(drive) = named(edit, request, roles, plan)? else { return Ok(None) };
    let volume = drive.volume().cloned();
    if volume.is_none() {
        plan.fail(format!("{} is a path on the node, not a volume on a storage", drive.slot));
    }
    Ok(volume.map(|volume| (drive, volume)))
}

/// Puts `source` in a free slot, and returns that.
fn plug(edit: &mut Edit, request: &Request, source: &str, plan: &mut Plan) -> Result<Option<String>> {
    let (is_vm, bus) = (edit.inspected.place.is_vm(), edit.next.disk_bus());
    let options = match request.text(&PATH) {
        None if is_vm => String::new(),
        Some(_) if is_vm => return Err(PATH.fault("a VM mounts its disks itself")),
        Some(path)
            if path.starts_with('/')
                && path.len() > 1
                && !path.contains([',', '='])
                && !path.contains(char::is_control) =>
        {
            format!(",mp={path},backup=1")
        }
        _ => return Err(PATH.fault("a container needs the folder to mount it on, such as /srv")),
    };
    let mount_points = || (0..256).map(|number| format!("mp{number}"));
    let slot = match request.text(&SLOT).map(str::to_lowercase) {
        None if is_vm => edit.first_free(GuestConfig::slots(&bus)).ok_or(format!("every {bus} slot is taken")),
        None => edit.first_free(mount_points()).ok_or("every mount point is taken".into()),
        Some(slot) => (edit.first_free([slot.clone()].into_iter()))
            .filter(|slot| if is_vm { GuestConfig::is_slot(slot) } else { mount_points().any(|known| known == *slot) })
            .ok_or(format!("{} is not a free slot", escaped(&slot))),
    };
    let slot = slot.map_err(|why| plan.fail(why)).ok();
    slot.iter().for_each(|slot| edit.set(slot, format!("{source}{options}")));
    Ok(slot)
}

/// The snapshots whose config names the volume.
async fn snapshots_using(cluster: &Cluster, place: &GuestLocation, volume: &VolumeId) -> Result<String> {
    let mut users = Vec::new();
    for snapshot in cluster.client.snapshots(place).await? {
        let used = cluster.client.snapshot_config(place, &snapshot.name).await?.volumes();
        users.extend(used.iter().any(|used| used.is_same_volume(volume)).then_some(snapshot.name));
    }
    Ok(listed(users))
}
