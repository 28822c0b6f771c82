//! What the cluster has on record: its tasks and its log. It takes two requests at any size, and a third for a guest.

use std::collections::HashSet;

use crate::model::timeline::{ChangeKind, EventOrigin, Records, TimelineEvent};
use crate::model::{Guest, GuestKey, Result, Task, Tone, Work};
use crate::proxmox::client::{GuestLocation, Path, TaskQuery};
use crate::proxmox::cluster::Cluster;
use crate::proxmox::wire::ClusterLogRow;

const LOG_LINES: u32 = 1000;

pub async fn read(cluster: &Cluster, guest: Option<&Guest>) -> Result<Records> {
    let (client, place, access) = (&cluster.client, guest.map(GuestLocation::of).transpose()?, cluster.access().await?);
    let of_guest = async {
        match &place {
            Some(place) => client.node_tasks(&place.node, TaskQuery::OfGuest(place.vmid)).await,
            None => Ok(Vec::new()),
        }
    };
    let log = client.list::<ClusterLogRow>(Path::new("cluster/log").param("max", LOG_LINES));
    let (recent, of_guest, log) = tokio::join!(client.cluster_tasks(), of_guest, log);
    let mut gaps = Vec::new();
    let of_guest =
        of_guest.inspect_err(|why| gaps.push(format!("Its older tasks cannot be read: {why}"))).unwrap_or_default();
    let log = log.inspect_err(|why| gaps.push(format!("The cluster log cannot be read: {why}"))).unwrap_or_default();
    for (privilege, what) in [("Sys.Audit", "tasks"), ("Sys.Syslog", "lines of the cluster log")] {
        if !access.may("/", privilege) {
            gaps.push(format!("Other users' {what} are missing: that needs {privilege} on /."));
        }
    }

    // The log remembers tasks that the lists have dropped. A task's end says more than its start.
    let mut logged: Vec<_> = log.iter().filter_map(|row| row.task(&client.source)).collect();
    logged.sort_by_key(|task| task.ended.is_none());
    let mut known = HashSet::new();
    let tasks = of_guest.into_iter().chain(recent?).chain(logged).filter(|task| known.insert(task.id.clone()));
    let mut happenings: Vec<_> = log.iter().filter_map(of_line).collect();
    happenings.extend(tasks.map(|task| {
        let aspects = touched_by(&task);
        TimelineEvent::of_task(task, aspects)
    }));
    happenings.retain(|happening| guest.is_none_or(|guest| happening.guest == Some(guest.id.key)));
    Ok(Records { happenings, gaps })
}

/// Leaves out tasks, which have rows of their own, and logins, which every open browser repeats.
fn of_line(row: &ClusterLogRow) -> Option<TimelineEvent> {
    let message = row.msg.filled()?;
    let is_listed =
        !["starting task ", "end task ", "successful auth "].iter().any(|start| message.raw().starts_with(start));
    is_listed.then_some(TimelineEvent {
        id: format!("log-{}-{}", row.node.raw(), row.uid.raw()).into(),
        time: row.time()?,
        origin: EventOrigin::Log,
        what: crate::model::escaped(message.raw().trim_end()),
        tone: row.is_trouble().then_some(Tone::Warning),
        user: row.user.filled(),
        guest: row.vmid().map(GuestKey::Vmid),
        node: row.node.filled(),
        aspects: &[ChangeKind::Settings],
    })
}

fn touched_by(task: &Task) -> &'static [ChangeKind] {
    use Work::*;
    match task.work {
        Start | Stop | Shutdown | Reboot | Reset | Pause | Resume | Hibernate | HaStart | HaStop => {
            &[ChangeKind::Power, ChangeKind::Lock]
        }
        Migrate | HaMigrate => &[ChangeKind::Place, ChangeKind::Power, ChangeKind::Lock],
        Create | Restore | Destroy => &[ChangeKind::Existence, ChangeKind::Settings, ChangeKind::Lock],
        Rollback => &[ChangeKind::Power, ChangeKind::Settings, ChangeKind::Lock],
        Configure => &[ChangeKind::Settings],
        Backup | Snapshot | DeleteSnapshot | MoveDisk | Clone => &[ChangeKind::Lock],
        _ => &[],
    }
}
