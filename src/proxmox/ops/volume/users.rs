//! Who uses a volume. The server deletes one without asking that, so any doubt here is a reason to keep it.

use futures_util::{FutureExt, StreamExt, stream};

use crate::model::{Guest, Known, Storage, Text, Volume, known, listed, some_of};
use crate::plan::Plan;
use crate::proxmox::client::{Client, Place, TaskQuery};
use crate::proxmox::cluster::Survey;
use crate::proxmox::inspect::Inspected;
use crate::proxmox::leftovers::{Section, sections};
use crate::proxmox::locks;
use crate::proxmox::wire::{GuestConfig, VolumeId};

/// How many guests are read side by side.
const AT_ONCE: usize = 8;

/// Every reason not to delete the volume. `content` is all that its storage holds.
pub async fn objections(
    client: &Client,
    survey: &Survey,
    storage: &Storage,
    volume: &VolumeId,
    content: &[Volume],
) -> Vec<String> {
    let mut objections = Vec::new();
    if volume.is_kubernetes_claim() {
        objections.push("Kubernetes' CSI driver holds it, attached or not; delete its PersistentVolume instead".into());
    }
    objections.extend(blind_spot(survey));
    let overlays: Vec<&Text> =
        content.iter().filter(|row| row.is_overlay_of(volume.file_name())).map(|row| &row.id).collect();
    if !overlays.is_empty() {
        objections.push(format!("it is the base image of {}", some_of(&overlays, 5)));
    }
    let reads = survey.resources.guests.iter().map(|guest| use_by(client, survey, guest, storage, volume).boxed());
    let uses: Vec<Known<Option<String>>> = stream::iter(reads.collect::<Vec<_>>()).buffered(AT_ONCE).collect().await;
    objections.extend(uses.iter().flatten().flatten().cloned());
    let unread: Vec<_> = survey.resources.guests.iter().zip(&uses).filter(|(_, found)| found.is_err()).collect();
    if let Some((_, Err(why))) = unread.first() {
        let names: Vec<String> = unread.iter().map(|(guest, _)| guest.label()).collect();
        objections.push(format!("cannot tell whether it is used by {}: {why}", some_of(&names, 3)));
    }
    objections.extend(work_of_owner(client, survey, volume).await.unwrap_or_else(Some));
    objections
}

async fn use_by(
    client: &Client,
    survey: &Survey,
    guest: &Guest,
    storage: &Storage,
    volume: &VolumeId,
) -> Known<Option<String>> {
    let sections = sections_of(client, survey, guest).await?;
    let found = sections.iter().find_map(|(section, config)| Some((section, keys_naming(config, volume)?)));
    let Some((section, keys)) = found else { return Ok(None) };
    Ok(match storage.shared || guest.node == storage.node {
        true => Some(format!("{} uses it, as {keys} in {section}", guest.label())),
        // Each node has its own copy of a file.
        false if volume.folder().is_some() => None,
        false => Some(format!(
            "{} on {} has a disk with this id, of which this may be a replica, or the disk itself",
            guest.label(),
            guest.node
        )),
    })
}

/// Before a change to a guest deletes volumes of its own, which the server does whoever else has them attached.
pub async fn check_other_guests(client: &Client, owner: &Inspected, volumes: &[VolumeId], plan: &mut Plan) {
    match needed_by_others(client, owner, volumes).await.into_iter().next() {
        Some((_, why)) => plan.fail(why),
        None => plan.pass(format!("no other guest uses {}", if volumes.len() == 1 { "it" } else { "them" })),
    }
}

/// Those of a guest's volumes that another guest uses, or may use, each with the first reason.
pub async fn needed_by_others(client: &Client, owner: &Inspected, volumes: &[VolumeId]) -> Vec<(VolumeId, String)> {
    let (survey, node): (&Survey, _) = (&owner.survey, &owner.place.node);
    let reaches = |guest: &Guest, volume: &VolumeId| {
        guest.node == *node || survey.resources.storage(node, volume.storage()).is_none_or(|storage| storage.shared)
    };
    let mut others: Vec<&Guest> = survey.resources.guests.iter().collect();
    others.retain(|guest| guest.id != owner.guest.id && volumes.iter().any(|volume| reaches(guest, volume)));
    let reads: Vec<_> = others.iter().map(|guest| sections_of(client, survey, guest).boxed()).collect();
    let read: Vec<_> = stream::iter(reads).buffered(AT_ONCE).collect().await;
    let objection = |volume: &VolumeId| {
        let mut within_reach = others.iter().zip(&read).filter(|(guest, _)| reaches(guest, volume));
        within_reach.find_map(|(guest, sections)| match sections {
            Ok(sections) => sections
                .iter()
                .any(|(_, config)| keys_naming(config, volume).is_some())
                .then(|| format!("{} uses {volume} too", guest.label())),
            Err(why) => Some(format!("cannot tell whether {} uses {volume}: {why}", guest.label())),
        })
    };
    volumes
        .iter()
        .filter_map(|volume| Some((volume.clone(), objection(volume).or_else(|| blind_spot(survey))?)))
        .collect()
}

/// Why the cluster's list may lack a guest.
fn blind_spot(survey: &Survey) -> Option<String> {
    if !survey.access.sees_all_guests() {
        Some(format!("a guest that uses it may be hidden: {}", survey.access.lack("/vms", "VM.Audit")))
    } else {
        (survey.resources.unreadable > 0)
            .then(|| "the cluster's list has rows that cannot be read, and one may be a guest that uses it".into())
    }
}

async fn sections_of(client: &Client, survey: &Survey, guest: &Guest) -> Known<Vec<(Section, GuestConfig)>> {
    if survey.resources.is_offline(&guest.node) {
        return Err(format!("{} is offline", guest.node));
    }
    known(sections(client, &known(Place::of(guest))?).await)
}

/// Looks at every value, since hook scripts, cloud-init snippets and raw arguments name volumes too, some by path.
fn keys_naming(config: &GuestConfig, volume: &VolumeId) -> Option<String> {
    let is_it = |word: &str| match VolumeId::parse(word) {
        Some(id) => id.is_same_volume(volume) || id.base_volume().is_some_and(|base| base.is_same_volume(volume)),
        None => word.starts_with('/') && word.replace("--", "-").ends_with(&volume.file_name().replace("--", "-")),
    };
    let names_it = |value: &Text| value.raw().split([',', '=', ' ', '"', '\'']).any(is_it);
    let keys = config.entries().filter(|(key, value)| *key != "description" && names_it(value));
    Some(listed(keys.map(|(key, _)| Text::from(key)))).filter(|keys| !keys.is_empty())
}

/// A disk that is being made, moved or backed up is in no config yet.
async fn work_of_owner(client: &Client, survey: &Survey, volume: &VolumeId) -> Known<Option<String>> {
    let Some(vmid) = volume.owner() else { return Ok(None) };
    let unsure = |why: String| format!("cannot tell whether its owner {vmid} is at work on it: {why}");
    let Some(owner) = survey.resources.guest(vmid) else {
        let is_gone = known(client.is_vmid_free(vmid).await).map_err(unsure)?;
        return Ok((!is_gone).then(|| format!("its owner {vmid} exists, and is hidden from this login")));
    };
    if let Some(lock) = owner.lock.as_ref().filter(|_| !owner.is_hibernated()) {
        return Ok(Some(format!("its owner {} is locked ({lock}), and may be at work on it", owner.label())));
    } else if survey.resources.is_offline(&owner.node) {
        return Ok(None);
    }
    survey.access.sees(&format!("/nodes/{}", owner.node.raw()), "Sys.Audit").map_err(unsure)?;
    let running = known(client.node_tasks(&owner.node, TaskQuery::Running).await).map_err(unsure)?;
    let mut work = running.iter().filter(|task| !locks::is_console(task) && task.kind != "imgdel");
    Ok(work
        .find(|task| task.guest == Some(owner.id.key))
        .map(|task| format!("the task '{}' may be using it", task.title)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_is_found_by_its_id_under_an_overlay_and_by_its_path() {
        let config = GuestConfig::from_lines(
            "scsi0: nas:9/base-9-disk-0.qcow2/5/vm-5-disk-0.qcow2,size=1G\nscsi1: /dev/mapper/pve-vm--7--disk--1\n\
             cicustom: user=local:snippets/a.yaml\nargs: -cdrom /var/lib/vz/template/iso/b.iso\ndescription: local:iso/c.iso",
        );
        let keys = |id| keys_naming(&config, &VolumeId::parse(id).unwrap()).unwrap_or_default();
        let used = ["nas:9/base-9-disk-0.qcow2", "lvm:vm-7-disk-1", "local:snippets/a.yaml", "local:iso/b.iso"];
        assert_eq!(used.map(keys), ["scsi0", "scsi1", "cicustom", "args"]);
        assert_eq!(["local:iso/c.iso", "other:5/vm-5-disk-0.qcow2", "lvm:vm-7-disk-10"].map(keys), [""; 3]);
    }
}
