//! Moves back the guests that a drain moved away, as the journal remembers them.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::maintenance::{NEEDS_SHELL, Switch, shell};
use super::{labelled, part};
use crate::model::{
    Field, FieldKind, Group, Operation, Presence, Request, Result, StepAbout, Subject, Takes, Target, listed,
};
use crate::plan::{Entry, Plan};
use crate::proxmox::access::Access;
use crate::proxmox::cluster::Cluster;
use crate::proxmox::ha::{Ha, maintenance_command};
use crate::proxmox::ops::destroy::DESTROY;
use crate::proxmox::ops::migrate::{DRAINED_FROM, LIMIT, MIGRATE, RESTART, RETURNS, TO, kib_per_second};
use crate::proxmox::ops::{Op, on_node};

pub const UNDRAIN: Operation = Operation {
    id: "undrain",
    title: "Move guests back",
    about: "Move back the guests that a drain moved off a node",
    group: Group::Move,
    takes: Takes::Node,
    fields: &[RESTART, LIMIT],
    urgent: false,
};

/// Filled in by [`with_drained_guests`].
const GUESTS: Field = Field::new("guests", FieldKind::Text, Presence::Rare, "");

/// Adds the guests that were drained off the request's node. One that has since been brought back, moved by hand or
/// destroyed is left out; one that another drain has moved on is not. `history` is newest first.
pub fn with_drained_guests(request: &Request, history: &[Entry]) -> Request {
    let Target::Node(node) = &request.target else { return request.clone() };
    let mut is_owed = BTreeMap::new();
    for entry in history.iter().filter(|entry| entry.outcome() != "refused") {
        let (earlier, is_done) = (&entry.header.request, entry.outcome() == "done");
        let Target::Guest(guest) = &earlier.target else { continue };
        let names = |field| earlier.text(field) == Some(node.name.raw());
        let is_by_hand = earlier.text(&DRAINED_FROM).is_none() && !earlier.flag(&RETURNS);
        let settles = earlier.operation == MIGRATE.id && (is_by_hand || earlier.flag(&RETURNS) && names(&TO));
        if names(&DRAINED_FROM) && entry.outcome() != "failed" {
            is_owed.entry(guest.key).or_insert(true);
        } else if is_done && (settles || earlier.operation == DESTROY.id) {
            is_owed.entry(guest.key).or_insert(false);
        }
    }
    request.clone().with(&GUESTS, listed(is_owed.into_iter().filter(|(_, owed)| *owed).map(|(guest, _)| guest)))
}

pub struct Undrain;

#[async_trait]
impl Op for Undrain {
    fn info(&self) -> &'static Operation {
        &UNDRAIN
    }

    fn applies(&self, subject: Subject<'_>, _: &Access) -> Result<(), String> {
        on_node::online(subject).map(drop)
    }

    async fn expand(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Request>> {
        kib_per_second(request)?;
        let (plan, survey, node) = on_node::begin(cluster, request, "Move guests back to").await?;
        let guests = super::vmids(request, &GUESTS).into_iter().filter_map(|vmid| survey.resources.guest(vmid));
        let moves = guests
            .filter(|guest| guest.node != node)
            .map(|guest| labelled(part(request, guest).with(&TO, node.raw()).with(&RETURNS, true), guest.label()));
        let whole = request.clone().with(&GUESTS, "");
        let rests = Ha::state(&cluster.client).await.is_ok_and(|ha| ha.maintenance.contains(&node));
        let parts: Vec<_> = rests.then(|| labelled(whole.clone(), "HA".into())).into_iter().chain(moves).collect();
        Ok(if plan.is_refused() || parts.is_empty() { vec![whole] } else { parts })
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, survey, node) = on_node::begin(cluster, request, "Move guests back to").await?;
        if request.part.is_none() {
            plan.say(format!("No guest that was drained off {node} from this machine is still away."));
            return Ok(plan);
        }
        plan.retitle(format!("Take {node} out of HA's maintenance mode"));
        match shell(cluster, &survey, &node) {
            Some(shell) => {
                let about =
                    StepAbout::new("End the maintenance mode, after which HA brings back the guests that it moved");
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
