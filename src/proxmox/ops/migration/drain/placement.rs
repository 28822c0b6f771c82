//! Which guest goes where: the largest first, each to the node with the most memory left that can take it.

use std::cmp::Reverse;
use std::collections::HashSet;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};

use super::part;
use crate::model::{Blocker, Known, Preview};
use crate::proxmox::cluster::ha::Ha;
use crate::proxmox::ops::migration::migrate::{Destination, MigratingGuest};
use crate::proxmox::ops::prelude::*;

/// How many guests are read side by side.
const AT_ONCE: usize = 4;

pub struct Placed {
    pub guest: Guest,
    /// The node and the memory that it has left, or why no node will do.
    pub to: Result<(Text, Option<Size>), String>,
    /// It runs under HA, whose maintenance mode would move it.
    pub follows_ha: bool,
    /// A node was ruled out because HA would move the guest straight back.
    pub is_held_by_ha: bool,
}

/// A guest that HA moves along with another has no entry of its own.
pub async fn place(
    cluster: &Cluster,
    survey: &Survey,
    drain: &Request,
    guests: &[&Guest],
    nodes: &[Text],
    ha: &Known<Ha>,
) -> Vec<Placed> {
    let (resources, mut placed, mut movable) = (&survey.resources, Vec::new(), Vec::new());
    let mut nodes = join_all(nodes.iter().map(|node| Destination::read(&cluster.client, resources, node))).await;
    nodes.iter_mut().for_each(|node| node.needs_room = true);
    let requests: Vec<Request> = guests.iter().map(|guest| part(drain, guest)).collect();
    let reads: Vec<_> = requests.iter().map(|request| MigratingGuest::examine(cluster, request).boxed()).collect();
    let examined: Vec<_> = stream::iter(reads).buffered(AT_ONCE).collect().await;
    for (guest, examined) in guests.iter().zip(examined) {
        let why = match examined {
            Ok((plan, Some(migrating))) if !plan.is_refused() => {
                movable.push(migrating);
                continue;
            }
            Ok((plan, _)) => plan.preview().failures().collect::<Vec<_>>().join("; "),
            Err(why) => why.to_string(),
        };
        placed.push(Placed { guest: (*guest).clone(), to: Err(why), follows_ha: false, is_held_by_ha: false });
    }
    movable.sort_by_key(|migrating| Reverse(migrating.memory(ha)));
    let mut taken_along = HashSet::new();
    for migrating in &movable {
        if taken_along.contains(&migrating.inspected.guest.id) {
            continue;
        }
        nodes.sort_by_key(|node| Reverse(node.roominess(resources)));
        let trials: Vec<_> = nodes.iter().map(|node| node.trial(drain, migrating, ha)).collect();
        let is_held_by_ha = trials.iter().any(|trial| trial.is_blocked_by(Blocker::HaPrefersAnotherNode));
        let to = match trials.iter().position(|trial| !trial.is_refused()).and_then(|index| nodes.get_mut(index)) {
            Some(node) => {
                node.promise(migrating, ha);
                taken_along.extend(migrating.companions(ha).into_iter().map(|guest| guest.id.clone()));
                Ok((node.node.clone(), node.free_memory(resources).filter(|_| migrating.is_up())))
            }
            None => {
                let previews: Vec<_> = trials.iter().map(Plan::preview).collect();
                let mut reasons: Vec<_> = previews.iter().flat_map(Preview::failures).collect();
                reasons.dedup();
                Err(reasons.join("; "))
            }
        };
        let follows_ha = migrating.inspected.is_under_ha() && migrating.is_up();
        placed.push(Placed { guest: migrating.inspected.guest.clone(), to, follows_ha, is_held_by_ha });
    }
    placed.sort_by_key(|each| each.to.is_err());
    placed
}
