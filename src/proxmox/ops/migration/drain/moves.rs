//! Which guests a drain has taken off a node and an undrain should bring back, going by the drains' own records.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::operations::migration::TO;
use crate::model::{DrainRole, Task};
use crate::plan::{BatchItem, ItemStatus};
use crate::proxmox::ops::prelude::*;

/// A migration that a drain or an undrain began.
struct Move {
    /// The node that was drained. `None` for an undrain.
    from: Option<Text>,
    to: Text,
    /// By the server's clock, if the task is known.
    began: Timestamp,
    is_verified: bool,
}

impl Move {
    /// With the guest's VMID.
    fn of((batch_began, item): (Timestamp, BatchItem)) -> Option<(u32, Self)> {
        let Target::Guest(guest) = &item.request.target else { return None };
        let from = match (item.status, item.request.drain_role()?) {
            (ItemStatus::Waiting | ItemStatus::Skipped, _) => return None,
            (_, DrainRole::Leaves { from, .. }) => Some(from.clone()),
            _ => None,
        };
        let began = item.task.and_then(|task| Upid::parse(task.key.raw())).map_or(batch_began, |task| task.started);
        let to = item.request.text(&TO)?.into();
        Some((guest.vmid()?, Self { from, to, began, is_verified: item.status == ItemStatus::Done }))
    }
}

pub async fn guests_to_return<'a>(cluster: &Cluster, survey: &'a Survey, node: &Text) -> Result<Vec<&'a Guest>> {
    let journal = cluster.journal.clone();
    let items = tokio::task::spawn_blocking(move || journal.drain_items()).await.unwrap_or_else(|why| Err(why.into()));
    let items = items.map_err(|why| Error::failed(format!("cannot read the history of drains: {why}")))?;
    let mut by_guest = BTreeMap::<u32, Vec<Move>>::new();
    for (vmid, one) in items.into_iter().filter_map(Move::of) {
        by_guest.entry(vmid).or_default().push(one);
    }
    let mut guests = Vec::new();
    for (vmid, moves) in by_guest {
        if let Some(guest) = survey.resources.guest(vmid).filter(|guest| guest.node != *node)
            && let Some(last) = last_move_since_leaving(node, guest, &moves)
            && is_untouched_since(last, guest, cluster, survey).await
        {
            guests.push(guest);
        }
    }
    Ok(guests)
}

/// Follows the moves, newest first, back to the drain of `node`. `None` if the guest has been brought back since, or if
/// the trail breaks because someone else has moved it. HA may move its own guests on.
fn last_move_since_leaving<'a>(node: &Text, guest: &Guest, moves: &'a [Move]) -> Option<&'a Move> {
    let mut last = None;
    let mut was_on = Some(&guest.node);
    for one in moves {
        if was_on.is_some_and(|was_on| *was_on != one.to) {
            if !one.is_verified {
                continue;
            }
            guest.ha_state.as_ref()?;
        }
        last = last.or(Some(one));
        match &one.from {
            Some(from) if from == node => return last,
            None if one.to == *node => return None,
            from => was_on = from.as_ref(),
        }
    }
    None
}

/// Whether it is still the guest that was moved, and nobody has migrated it since. What cannot be read is left for the
/// migration's own plan to refuse.
async fn is_untouched_since(last: &Move, guest: &Guest, cluster: &Cluster, survey: &Survey) -> bool {
    let client = &cluster.client;
    let Ok(place) = GuestLocation::of(guest) else { return false };
    let created = client.config(&place).await.ok().and_then(|config| config.created());
    if created > Some(last.began) || client.was_destroyed_since(&last.to, place.vmid, last.began).await == Ok(true) {
        return false;
    }
    // HA's own moves are migrations too. One that a person asks of it has this further task.
    let is_by_hand = |task: &Task| task.work == if guest.ha_state.is_some() { Work::HaMigrate } else { Work::Migrate };
    let nodes = survey.resources.nodes.iter().map(|node| &node.name);
    for node in nodes.filter(|node| (**node == last.to || guest.node != last.to) && !survey.resources.is_offline(node))
    {
        let tasks = client.node_tasks(node, TaskQuery::OfGuest(place.vmid)).await.unwrap_or_default();
        if tasks.iter().any(|task| is_by_hand(task) && task.started > last.began && task.state.failure().is_none()) {
            return false;
        }
    }
    true
}
