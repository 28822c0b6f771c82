//! What a task that died under a lock has left behind.

use futures_util::future::join_all;

use super::Aliases;
use crate::model::{DiskRole, Known, Lock, Result, Text, Volume, known};
use crate::proxmox::client::{Client, GuestLocation};
use crate::proxmox::cluster::Survey;
use crate::proxmox::cluster::config_sections::sections;
use crate::proxmox::wire::{GuestConfig, VolumeId};

/// Every volume that a guest's config, pending changes or snapshots name.
pub async fn referenced_volumes(client: &Client, place: &GuestLocation) -> Result<Vec<VolumeId>> {
    Ok(sections(client, place).await?.iter().flat_map(|(_, config)| config.volumes()).collect())
}

/// Whether a guest's volume is still on its storage, which may spell its id in another way than the config did.
pub async fn is_left(client: &Client, place: &GuestLocation, volume: &VolumeId) -> Result<bool> {
    let rows = client.volumes_of(&place.node, volume.storage(), place.vmid).await?;
    Ok(rows.iter().filter_map(|row| VolumeId::parse(row.id.raw())).any(|id| id.is_same_volume(volume)))
}

/// The volumes on a node that are named after a guest, with the reason for each storage that could not be searched.
pub async fn volumes_named_after(client: &Client, survey: &Survey, node: &Text, vmid: u32) -> Vec<Known<Vec<Volume>>> {
    let holds_disks = |kind: &Text| matches!(kind.raw(), "images" | "rootdir");
    let stores = survey.resources.storage_on(node).filter(|storage| storage.content.iter().any(holds_disks));
    let searches = stores.map(async |storage| {
        let name = &storage.name;
        if !storage.available {
            return Err(format!("{name} is not available"));
        } else if !survey.access.sees_disks(name.raw(), vmid) {
            return Err(format!("this login may not list the disks on {name}"));
        }
        let mut volumes = known(client.volumes_of(node, name.raw(), vmid).await)?;
        volumes.retain(|volume| volume.owner == Some(vmid) && volume.content.as_ref().is_some_and(holds_disks));
        Ok(volumes)
    });
    join_all(searches).await
}

/// In sentences, for the end of an unlock.
pub async fn report(
    client: &Client,
    survey: &Survey,
    place: &GuestLocation,
    config: &GuestConfig,
    lock: &Lock,
) -> Vec<String> {
    let mut notes: Vec<String> = by_lock(config, lock).map(String::from).into_iter().collect();
    for snapshot in client.snapshots(place).await.iter().flatten().filter(|snapshot| snapshot.unfinished.is_some()) {
        let delete = place.command("delsnapshot").arg(&snapshot.name);
        notes.push(format!("Snapshot {} is half done. Delete it with: {delete}", snapshot.name));
    }
    let referenced = match referenced_volumes(client, place).await {
        Ok(referenced) => referenced,
        Err(why) => return [notes, vec![format!("Not checked for leftover volumes: {why}")]].concat(),
    };
    let aliases = Aliases::read(client).await.unwrap_or_default();
    let is_stray =
        |volume: &&Volume| VolumeId::parse(volume.id.raw()).is_some_and(|id| !aliases.is_among(&id, &referenced));
    for search in volumes_named_after(client, survey, &place.node, place.vmid).await {
        match search {
            Ok(volumes) => notes.extend(volumes.iter().filter(is_stray).map(|volume| {
                format!("Left behind: {}, which no config refers to. It may be half written.", volume.id)
            })),
            Err(why) => notes.push(format!("Not checked for leftover volumes: {why}.")),
        }
    }
    if notes.is_empty() {
        notes.push("No leftover volume or half-done snapshot was found.".into());
    }
    notes
}

/// What the work that set this lock leaves when it dies.
pub fn by_lock(config: &GuestConfig, lock: &Lock) -> Option<&'static str> {
    let has_disk = config.drives().iter().any(|drive| drive.role == DiskRole::Disk);
    Some(match lock {
        Lock::Create | Lock::Import if !has_disk => "Its creation never finished: it has no disk.",
        Lock::Create | Lock::Import => "Its creation or restore never finished, so its disks may be incomplete.",
        Lock::Clone => "The clone never finished, so disks may be missing or incomplete. Destroy it and clone again.",
        Lock::Backup => "The backup never finished, and may have left a partial archive on its storage.",
        Lock::Migrate => {
            "The migration never finished. The other node may hold copies of its disks, or a QEMU process."
        }
        Lock::Rollback => {
            "The rollback never finished, so its disks may be from different times. Roll back again before starting."
        }
        Lock::Snapshot => "The snapshot never finished, and the guest's filesystems may still be frozen.",
        Lock::Suspending => "The hibernation never finished, so the saved memory is incomplete.",
        Lock::Destroyed => "It was being destroyed, and its disks may already be gone. Destroy it again.",
        _ => return None,
    })
}
