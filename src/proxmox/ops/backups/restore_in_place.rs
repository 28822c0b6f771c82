use super::archive::{Archive, is_restored};
use crate::model::operations::power::{SHUTDOWN, START};
use crate::model::operations::restore::{BACKUP, STORAGE};
use crate::proxmox::cluster::backups::{self, age, is_of};
use crate::proxmox::ops::prelude::*;
use crate::proxmox::wire::Backup;

pub struct RestoreInPlace;

impl Op for RestoreInPlace {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        let guest = permitted(subject, access, "VM.Backup")?;
        unless(guest.status.is_up(), "running")?;
        unless(guest.is_template(), "a template")?;
        unlocked(guest)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let survey = cluster.survey().await?;
        let guest = survey.guest(guest_of(request)?)?;
        let choice = |backup: Backup| Choice {
            field: BACKUP.name,
            value: backup.volume.text().clone(),
            note: age(&backup),
            unsuitable: (backup.node != guest.node).then(|| format!("it is on {}", backup.node)),
        };
        let content = target::disk_content(guest.kind);
        let found = backups::find(&cluster.client, &survey, Some(guest)).await;
        Ok(found
            .backups
            .into_iter()
            .map(choice)
            .chain(target::choices(&survey, &guest.node, &STORAGE, content))
            .collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let typed: String = request.required(&BACKUP)?;
        // `backup list` puts the node before a local storage.
        let volume = VolumeId::parse(&typed).or_else(|| VolumeId::parse(typed.split_once('/')?.1));
        let fault = || {
            BACKUP
                .fault(format_args!("'{}' is not the name of a backup; `backup list` shows the names", escaped(&typed)))
        };
        let volume = volume.ok_or_else(fault)?;
        let (mut plan, inspected) = inspect(cluster, request, "Restore over", &["VM.Backup"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let (client, place) = (&cluster.client, &inspected.place);
        check_guest(&inspected, &mut plan);
        let Some(archive) = Archive::read(client, &place.node, &volume, &mut plan).await else { return Ok(plan) };
        check_ownership(&inspected, &archive, &mut plan);
        if let Some(flaw) = archive.backup.flaw() {
            plan.fail(format!("the backup may be damaged ({flaw}); restore it as a new guest"));
        }
        let site = TargetNode { cluster, survey: &inspected.survey, node: &place.node };
        let storage = archive.check_storage(site, request.text(&STORAGE), &mut plan).await;
        archive.check_config(site, &mut plan).await;

        plan.say(format!("All that has changed since the backup was taken, {}, is lost.", age(&archive.backup)));
        let doomed = say_what_goes(&inspected, &archive, &mut plan);
        inspected.harm(cluster, &doomed, &mut plan).await;
        let snapshots = client.snapshots(place).await?;
        if !snapshots.is_empty() {
            plan.warn(format!(
                "its snapshots are deleted: {}",
                listed(snapshots.iter().map(|snapshot| &snapshot.name))
            ));
        }
        plan.warn(if place.is_vm() {
            "its disks are deleted first, so a restore that fails leaves it without them"
        } else {
            "its disks are deleted first, and a restore that fails removes its config too, so that it is gone"
        });
        let options: Vec<_> =
            [("force", "1".into())].into_iter().chain(storage.map(|storage| ("storage", storage))).collect();
        let about = StepAbout::new("Replace it with the backup")
            .command(archive.command(place, &options))
            .danger(Danger::Destroys);
        let write = archive.write(place, &options);
        plan.step(WriteAndVerify::proven_by_task(client, about, (place.clone(), archive.config), verify).after(write));
        plan.suggest_afterwards("Start it", inspected.request(&START));
        Ok(plan)
    }
}

fn check_guest(inspected: &Inspected, plan: &mut Plan) {
    inspected.require_free(plan);
    if inspected.status().is_up() {
        plan.fail("it is running; shut it down first");
        plan.suggest("Shut it down", inspected.request(&SHUTDOWN));
    }
    if inspected.config.is_template() {
        plan.fail("it is a template, on whose disks its clones may depend; restore the backup as a new guest");
    }
    let lift = inspected.guest.id.command("set").option("protection", "off");
    plan.require(!inspected.config.flag("protection"), "not protected", format!("it is protected; first run: {lift}"));
}

/// VMIDs are reused, so a backup with this VMID may belong to an earlier guest.
fn check_ownership(inspected: &Inspected, archive: &Archive, plan: &mut Plan) {
    let name = inspected.config.get(name_key(archive.is_vm()));
    if !is_of(&archive.backup, &inspected.guest) {
        plan.fail("it is another guest's backup; restore it as a new guest");
    } else if archive.name() != name {
        let then = archive.name().map_or("nothing".into(), ToString::to_string);
        plan.warn(format!("the guest in the backup is called {then}, and may be an earlier one with this VMID"));
    } else if inspected.config.created().zip(archive.backup.taken).is_some_and(|(made, taken)| made > taken) {
        plan.warn("the backup is older than the guest, so it belongs to an earlier guest with this VMID");
    }
}

/// Returns the volumes that are deleted.
fn say_what_goes(inspected: &Inspected, archive: &Archive, plan: &mut Plan) -> Vec<VolumeId> {
    let mut doomed = Vec::new();
    let roles = [DiskRole::Disk, DiskRole::Firmware, DiskRole::Unused];
    for drive in inspected.config.drives().iter().filter(|drive| roles.contains(&drive.role)) {
        let Some(volume) = drive.volume().filter(|volume| volume.owner() == Some(inspected.place.vmid)) else {
            continue;
        };
        match (drive.role != DiskRole::Unused && archive.holds(&drive.slot), archive.is_vm()) {
            (true, _) => plan.say(format!("Replaces {volume}")),
            (false, true) => {
                plan.say(format!("Keeps {volume}, which is not in the backup."));
                continue;
            }
            (false, false) => {
                let slot = &drive.slot;
                plan.fail(format!("{volume} ({slot}) is not in the backup, and Proxmox would delete it; restore the backup as a new guest, or delete that disk first"))
            }
        }
        doomed.push(volume.clone());
    }
    doomed
}

/// The config may read the same as before, so it proves nothing without the task.
async fn verify(client: Client, (place, saved): (GuestLocation, GuestConfig), has_task: bool) -> Result<Verification> {
    let is_done = has_task && is_restored(&saved, &client.config(&place).await?);
    Ok(if is_done { Verification::done() } else { Verification::NotYet("the restore".into()) })
}
