//! Moves back the guests that a drain moved away, as the journal remembers them.

use super::maintenance::{NEEDS_SHELL, SetMaintenance, shell};
use super::moves::guests_to_return;
use super::{maintenance_part, part};
use crate::model::DrainRole;
use crate::model::operations::migration::TO;
use crate::proxmox::cluster::ha::{Ha, maintenance_command};
use crate::proxmox::ops::migration::migrate::kib_per_second;
use crate::proxmox::ops::prelude::*;

pub struct Undrain;

impl Op for Undrain {
    fn applies(&self, subject: Subject<'_>, _: &Access) -> Result<(), String> {
        node::online(subject).map(drop)
    }

    async fn expand(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Request>> {
        kib_per_second(request)?;
        let (plan, survey, node) = node::begin(cluster, request, "Move guests back to").await?;
        let mut moves = Vec::new();
        for guest in guests_to_return(cluster, &survey, &node).await? {
            moves.push(part(request, guest).with(&TO, node.raw()).into_drain_part(guest.label(), DrainRole::Returns));
        }
        let whole = request.clone();
        let rests = Ha::state(&cluster.client).await.is_ok_and(|ha| ha.maintenance.contains(&node));
        let parts: Vec<_> = rests.then(|| maintenance_part(request, Vec::new())).into_iter().chain(moves).collect();
        Ok(if plan.is_refused() || parts.is_empty() { vec![whole] } else { parts })
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, survey, node) = node::begin(cluster, request, "Move guests back to").await?;
        if request.part.is_none() {
            plan.say(format!("No guest that was drained off {node} from this machine is still away."));
            return Ok(plan);
        }
        plan.resumable_by(request.clone());
        plan.retitle(format!("Take {node} out of HA's maintenance mode"));
        match shell(cluster, &survey, &node) {
            Some(shell) => {
                let about =
                    StepAbout::new("End the maintenance mode, after which HA brings back the guests that it moved");
                plan.touches(Touch::Node(node.clone()));
                plan.step(SetMaintenance { client: cluster.client.clone(), shell, node, enable: false, about });
            }
            None => {
                let command = maintenance_command(&node, false);
                plan.fail(format!("the maintenance mode cannot be ended: {NEEDS_SHELL}. Or run on a node: {command}"));
            }
        }
        Ok(plan)
    }
}
