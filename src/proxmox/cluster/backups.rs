//! Finds guests' backups, and the jobs that make them.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::{Access, Survey};
use crate::model::{Guest, Known, Result, Storage, Text, Work, between, brief, known};
use crate::proxmox::client::{Client, GuestLocation, Path, TaskQuery};
use crate::proxmox::wire::{Backup, BackupJob, BackupRow, accepts};

/// How many guests are asked at once when they were made.
const AT_ONCE: usize = 8;

/// What every storage for backups shows.
#[derive(Default)]
pub struct FoundBackups {
    /// Newest first.
    pub backups: Vec<Backup>,
    /// The storages that were read.
    read: Vec<Text>,
    /// The storages that could not be read, each with its node unless it is shared, and the reason.
    unread: Vec<(Option<Text>, String)>,
    /// By VMID, the time before which its backups are those of an earlier guest.
    taken_over: HashMap<u32, Timestamp>,
}

pub async fn on_storage(client: &Client, node: &Text, storage: &str, vmid: Option<u32>) -> Result<Vec<Backup>> {
    let call = Path::storage(node, storage).then("content").param("content", "backup");
    let rows: Vec<BackupRow> = client.list(vmid.into_iter().fold(call, |call, vmid| call.param("vmid", vmid))).await?;
    Ok(rows.into_iter().filter_map(|row| row.into_backup(node)).collect())
}

/// Looks on every node, since a guest that has moved leaves its local backups behind.
pub async fn find(client: &Client, survey: &Survey, guest: Option<&Guest>) -> FoundBackups {
    let is_down = |storage: &Storage| !storage.available || survey.resources.is_offline(&storage.node);
    let mut storages: Vec<&Storage> =
        survey.resources.storage.iter().filter(|storage| accepts(storage, "backup")).collect();
    storages.sort_by_key(|it| (it.name.clone(), is_down(it), guest.is_none_or(|guest| guest.node != it.node)));
    storages.dedup_by(|later, first| later.shared && later.name == first.name);
    let vmid = guest.and_then(|guest| guest.id.vmid());
    let reads: Vec<_> = storages.iter().map(|storage| read(client, storage, is_down(storage), vmid)).collect();
    let listings = join_all(reads).await;
    let mut found = FoundBackups::default();
    for (storage, listed) in storages.iter().zip(listings) {
        match listed {
            Ok(backups) => {
                found.backups.extend(backups);
                found.read.push(storage.name.clone());
            }
            Err(why) => {
                let node = (!storage.shared).then(|| storage.node.clone());
                found.unread.push((node, format!("{} on {} was not read: {why}", storage.name, storage.node)));
            }
        }
    }
    found.read.dedup();
    found.backups.sort_by(|a, b| (b.taken, a.vmid).cmp(&(a.taken, b.vmid)));
    let in_doubt = guest.map_or_else(|| started_since_backup(&found.backups, survey), |guest| vec![guest]);
    let reads: Vec<_> = in_doubt.into_iter().map(|guest| taken_over(client, guest)).collect();
    let times: Vec<_> = stream::iter(reads).buffer_unordered(AT_ONCE).collect().await;
    found.taken_over = times.into_iter().flatten().collect();
    let mut backups = std::mem::take(&mut found.backups);
    backups.retain(|backup| guest.is_none_or(|guest| found.belongs_to(backup, guest)));
    FoundBackups { backups, ..found }
}

/// The guests whose newest good backup could belong to an earlier guest with the same VMID. A guest that has been
/// running since before that backup is left out.
fn started_since_backup<'a>(newest_first: &[Backup], survey: &'a Survey) -> Vec<&'a Guest> {
    let good = newest_first.iter().rev().filter(|backup| backup.flaw().is_none());
    let newest: HashMap<_, _> = good.filter_map(|backup| backup.vmid.zip(backup.taken)).collect();
    let is_in_doubt = |guest: &&Guest| {
        let age = guest.id.vmid().and_then(|vmid| newest.get(&vmid)).map(|taken| between(*taken, Timestamp::now()));
        age.is_some() && guest.uptime <= age && !survey.resources.is_offline(&guest.node)
    };
    survey.resources.guests.iter().filter(is_in_doubt).collect()
}

/// When the guest got its VMID, as far as its config or its node's tasks tell. A guest that was restored goes on from
/// the one that was destroyed.
async fn taken_over(client: &Client, guest: &Guest) -> Option<(u32, Timestamp)> {
    let place = GuestLocation::of(guest).ok()?;
    let (config, tasks) =
        tokio::join!(client.next_config(&place), client.node_tasks(&place.node, TaskQuery::OfGuest(place.vmid)));
    let replacements = tasks
        .into_iter()
        .flatten()
        .filter(|task| task.state.failure().is_none() && task.is_any(&[Work::Destroy, Work::Restore]));
    let destroyed = replacements.max_by_key(|task| task.started).filter(|task| task.work == Work::Destroy);
    // Both times are in whole seconds, and the last backup may have begun in the same one.
    let freed = destroyed.and_then(|task| task.started.checked_add(Duration::from_secs(1)).ok());
    Some((place.vmid, config.ok().and_then(|config| config.created()).max(freed)?))
}

async fn read(client: &Client, storage: &Storage, is_down: bool, vmid: Option<u32>) -> Known<Vec<Backup>> {
    if is_down {
        Err("it is not available".into())
    } else {
        known(on_storage(client, &storage.node, storage.name.raw(), vmid).await)
    }
}

pub fn is_of(backup: &Backup, guest: &Guest) -> bool {
    backup.vmid == guest.id.vmid() && backup.kind.is_none_or(|kind| kind == guest.kind)
}

impl FoundBackups {
    /// Whether it is this guest's, and not that of an earlier one with its VMID.
    pub fn belongs_to(&self, backup: &Backup, guest: &Guest) -> bool {
        let since = backup.vmid.and_then(|vmid| self.taken_over.get(&vmid));
        is_of(backup, guest) && backup.taken.zip(since).is_none_or(|(taken, since)| taken >= *since)
    }

    /// Why there may be more backups than were found: of this VMID, or of any.
    pub fn gaps(&self, access: &Access, vmid: Option<u32>) -> Vec<String> {
        let unread = self.unread.iter().map(|(_, why)| why.clone());
        unread.chain(self.hidden(access, vmid)).collect()
    }

    /// Whether a backup that this guest's node has made would have been found.
    pub fn would_show(&self, access: &Access, guest: &Guest) -> bool {
        self.hidden(access, guest.id.vmid()).is_none()
            && self.unread.iter().all(|(node, _)| node.as_ref().is_some_and(|node| *node != guest.node))
    }

    fn hidden(&self, access: &Access, vmid: Option<u32>) -> Option<String> {
        let guest = vmid.map_or("/vms/any".into(), |vmid| format!("/vms/{vmid}"));
        let shows = |storage: &&Text| {
            let path = format!("/storage/{}", storage.raw());
            access.surely(&path, "Datastore.Allocate")
                || access.surely(&path, "Datastore.AllocateSpace") && access.surely(&guest, "VM.Backup")
        };
        match self.read.iter().find(|storage| !shows(storage)) {
            Some(storage) => Some(format!(
                "backups on {storage} are hidden without Datastore.AllocateSpace on it and VM.Backup on the guest"
            )),
            None if access.surely("/storage/any", "Datastore.Audit") => None,
            None => self.read.is_empty().then(|| "this login sees no storage for backups".into()),
        }
    }
}

pub async fn jobs(client: &Client, access: &Access) -> Known<Vec<BackupJob>> {
    access.needs("/", "Sys.Audit").map_err(|why| format!("seeing them {why}"))?;
    let jobs: Vec<BackupJob> = known(client.list(Path::new("cluster/backup")).await)?;
    if jobs.iter().any(BackupJob::selects_by_pool) {
        access
            .needs("/pool/any", "Pool.Audit")
            .map_err(|why| format!("a job selects by pool, and seeing pools {why}"))?;
    }
    Ok(jobs)
}

/// `7h ago`
pub fn age(backup: &Backup) -> String {
    let ago = |taken| format!("{} ago", brief(between(taken, Timestamp::now())));
    backup.taken.map_or("at an unknown time".into(), ago)
}
