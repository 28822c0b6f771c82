use std::sync::Arc;

use async_trait::async_trait;

use super::power_down::{self, GRACE};
use super::{Op, can_power_down};
use crate::model::{Danger, Group, GuestStatus, Operation, Request, Result, StepAbout, Subject, Takes, brief};
use crate::plan::Plan;
use crate::proxmox::access::Access;
use crate::proxmox::client::Write;
use crate::proxmox::cluster::Cluster;
use crate::proxmox::inspect::{Needs, inspect};
use crate::proxmox::steps::{Goal, PowerStep};

pub const SHUTDOWN: Operation = Operation {
    id: "shutdown",
    title: "Shut down",
    about: "Ask guests to shut down cleanly",
    group: Group::Power,
    takes: Takes::Guests,
    fields: &[GRACE],
    urgent: false,
};

pub struct Shutdown;

#[async_trait]
impl Op for Shutdown {
    fn info(&self) -> &'static Operation {
        &SHUTDOWN
    }

    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        can_power_down(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let needs = Needs { verb: "Shut down", privileges: &["VM.PowerMgmt"], quorum: false };
        let (mut plan, seen) = inspect(cluster, request, needs).await?;
        let Some(seen) = seen else { return Ok(plan) };
        if seen.status() == GuestStatus::Stopped {
            plan.say("It is already stopped.");
            return Ok(plan);
        }
        let asking = power_down::prepare(cluster, request, &seen, &mut plan).await?;
        let (grace, seconds) = (brief(asking.grace), asking.grace.as_secs());
        let danger = if seen.is_under_ha() {
            plan.warn(format!("it is under HA, which forces it off if it has not shut down after {grace}"));
            Danger::CutsPower
        } else {
            plan.say(format!("If it has not shut down after {grace}, this fails and it keeps running."));
            Danger::Ordinary
        };
        let command = seen.place.command("shutdown").option("timeout", seconds);
        let about = StepAbout::new(format!("Shut it down {}", asking.path)).command(command).danger(danger);
        let write = Write::post(seen.place.path("status/shutdown")).param("timeout", seconds);
        plan.step(PowerStep::new(cluster, &seen, about, write, Goal::Stopped));
        Ok(plan)
    }
}
