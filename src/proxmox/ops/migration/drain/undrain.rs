//! Moves back the guests that a drain moved away, as the journal remembers them.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::maintenance::{NEEDS_SHELL, Switch, shell};
use super::{labelled, part};
use crate::model::operations::migration::{DRAINED_FROM, MIGRATE, RETURNS, TO};
use crate::model::operations::removal::DESTROY;
use crate::model::{Guest, Request, Result, StepAbout, Subject, Target, Text};
use crate::plan::{Entry, Plan, Touch};
use crate::proxmox::client::Place;
use crate::proxmox::cluster::Cluster;
use crate::proxmox::cluster::access::Access;
use crate::proxmox::cluster::ha::{Ha, maintenance_command};
use crate::proxmox::ops::migration::migrate::kib_per_second;
use crate::proxmox::ops::op::Op;
use crate::proxmox::preflight::node;
use crate::proxmox::wire::Upid;

/// Whether the journal must keep this request for a later undrain.
pub fn is_drain_record(request: &Request) -> bool {
    request.text(&DRAINED_FROM).is_some() || request.flag(&RETURNS)
}

/// Each guest that was drained off the node, with the last move that a drain or an undrain has made of it. One that has
/// since been brought back, moved by hand or destroyed is left out. `history` is newest first.
fn drained_guests<'a>(node: &Text, history: &'a [Entry]) -> Vec<(u32, &'a Entry)> {
    let (mut is_owed, mut last_move) = (BTreeMap::new(), BTreeMap::new());
    for entry in history.iter().filter(|entry| !["refused", "failed"].contains(&entry.outcome())) {
        let earlier = &entry.header.request;
        let Target::Guest(guest) = &earlier.target else { continue };
        let names = |field| earlier.text(field) == Some(node.raw());
        let settles =
            earlier.operation == MIGRATE.id && (!is_drain_record(earlier) || names(&TO) && earlier.flag(&RETURNS));
        if is_drain_record(earlier) {
            last_move.entry(guest.key).or_insert(entry);
        }
        if names(&DRAINED_FROM) {
            is_owed.entry(guest.key).or_insert(true);
        } else if entry.outcome() == "done" && (settles || earlier.operation == DESTROY.id) {
            is_owed.entry(guest.key).or_insert(false);
        }
    }
    is_owed
        .into_iter()
        .filter(|(_, owed)| *owed)
        .filter_map(|(guest, _)| guest.vmid().zip(last_move.remove(&guest)))
        .collect()
}

/// Whether it is still the guest that was moved, and still where it was put. HA may move its own guests on.
async fn is_as_left(cluster: &Cluster, guest: &Guest, last_move: &Entry) -> bool {
    let (Ok(place), Some(put_on)) = (Place::of(guest), last_move.header.request.text(&TO)) else { return false };
    let task = last_move.state.task.as_ref().and_then(|task| Upid::parse(task.key.raw()));
    let moved = task.map_or(last_move.header.began, |task| task.started);
    let (client, put_on) = (&cluster.client, Text::from(put_on));
    // What cannot be read is left for the migration's own plan to refuse.
    let is_younger = client.config(&place).await.is_ok_and(|config| config.created().is_some_and(|made| made > moved));
    let is_another = is_younger || client.was_destroyed_since(&put_on, place.vmid, moved).await == Ok(true);
    !is_another && (guest.node == put_on || guest.ha_state.is_some())
}

pub struct Undrain;

#[async_trait]
impl Op for Undrain {
    fn applies(&self, subject: Subject<'_>, _: &Access) -> Result<(), String> {
        node::online(subject).map(drop)
    }

    async fn expand(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Request>> {
        kib_per_second(request)?;
        let (plan, survey, node) = node::begin(cluster, request, "Move guests back to").await?;
        let journal = cluster.journal.clone();
        let history = tokio::task::spawn_blocking(move || journal.entries_with_archive()).await.unwrap_or_default();
        let mut moves = Vec::new();
        for (vmid, last_move) in drained_guests(&node, &history) {
            let Some(guest) = survey.resources.guest(vmid).filter(|guest| guest.node != node) else { continue };
            if is_as_left(cluster, guest, last_move).await {
                moves.push(labelled(part(request, guest).with(&TO, node.raw()).with(&RETURNS, true), guest.label()));
            }
        }
        let whole = request.clone();
        let rests = Ha::state(&cluster.client).await.is_ok_and(|ha| ha.maintenance.contains(&node));
        let parts: Vec<_> = rests.then(|| labelled(whole.clone(), "HA".into())).into_iter().chain(moves).collect();
        Ok(if plan.is_refused() || parts.is_empty() { vec![whole] } else { parts })
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, survey, node) = node::begin(cluster, request, "Move guests back to").await?;
        if request.part.is_none() {
            plan.say(format!("No guest that was drained off {node} from this machine is still away."));
            return Ok(plan);
        }
        plan.retitle(format!("Take {node} out of HA's maintenance mode"));
        match shell(cluster, &survey, &node) {
            Some(shell) => {
                let about =
                    StepAbout::new("End the maintenance mode, after which HA brings back the guests that it moved");
                plan.touches(Touch::Node(node.clone()));
                plan.step(Switch { client: cluster.client.clone(), shell, node, enable: false, about });
            }
            None => {
                let command = maintenance_command(&node, false);
                plan.fail(format!("the maintenance mode cannot be ended: {NEEDS_SHELL}. Or run on a node: {command}"));
            }
        }
        Ok(plan)
    }
}
