//! Tasks that copy whole disks or a guest's memory, and which of them use a guest's storage from another node.

use futures_util::future::join_all;

use super::facts::{storage_names, storage_rows};
use super::read::{list, soon};
use super::wire::FirstLogLine;
use crate::model::{Guest, Lock, Task, Text, Work};
use crate::proxmox::client::{Client, GuestLocation, Path};
use crate::proxmox::wire::{GuestConfig, Resources};

/// Each costs a read or two.
const MOST_FOLLOWED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeavyWork {
    Backup,
    Migration,
    /// A clone, a restore or a disk move.
    Copy,
}

impl HeavyWork {
    /// `None` for a task that is light, or has ended.
    pub fn of(task: &Task) -> Option<Self> {
        match task.work {
            _ if !task.is_running() => None,
            Work::Backup => Some(Self::Backup),
            Work::Migrate => Some(Self::Migration),
            Work::Clone | Work::MoveDisk | Work::Restore => Some(Self::Copy),
            _ => None,
        }
    }
}

/// A backup of several guests has no VMID in its task id, but it locks the guest that it is working on.
pub fn works_on(task: &Task, guest: &Guest) -> bool {
    let locked_for_backup = guest.node == task.node && guest.lock == Some(Lock::Backup);
    task.guest.map_or(task.work == Work::Backup && locked_for_backup, |key| key == guest.id.key)
}

pub async fn on_shared_storage(
    client: &Client,
    resources: &Resources,
    place: &GuestLocation,
    config: &GuestConfig,
    tasks: &[Task],
) -> Vec<(Task, Text)> {
    let (storages, _) = storage_rows(resources, &place.node, config);
    let shared: Vec<&Text> = storages.into_iter().filter(|row| row.shared).map(|row| &row.name).collect();
    if shared.is_empty() {
        return Vec::new();
    }
    // A migration leaves the disks on shared storage where they are.
    let elsewhere = |task: &&Task| {
        task.node != place.node && matches!(HeavyWork::of(task), Some(HeavyWork::Backup | HeavyWork::Copy))
    };
    let common = async |task: &Task| {
        let used = storages_used(client, resources, task).await;
        used.into_iter().find(|name| shared.contains(&name)).map(|name| (task.clone(), name))
    };
    join_all(tasks.iter().filter(elsewhere).take(MOST_FOLLOWED).map(common)).await.into_iter().flatten().collect()
}

async fn storages_used(client: &Client, resources: &Resources, task: &Task) -> Vec<Text> {
    let read_from = async {
        let place = GuestLocation::of(resources.guests.iter().find(|guest| works_on(task, guest))?).ok()?;
        soon(client.config(&place)).await.ok().as_ref().map(storage_names)
    };
    let written_to = async {
        let log = Path::task(&task.id).ok().filter(|_| task.work == Work::Backup)?.then("log");
        list::<FirstLogLine>(client, log.param("limit", 1)).await.ok()?.first()?.backup_target()
    };
    let (read_from, written_to) = tokio::join!(read_from, written_to);
    read_from.into_iter().flatten().chain(written_to).collect()
}
