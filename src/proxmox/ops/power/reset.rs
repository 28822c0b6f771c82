use std::sync::Arc;

use crate::model::{Danger, GuestStatus, Request, Result, StepAbout, Subject};
use crate::plan::{Context, Look, Permit, Plan, Sent, Step};
use crate::proxmox::client::{Client, Place, Write};
use crate::proxmox::cluster::Cluster;
use crate::proxmox::cluster::access::Access;
use crate::proxmox::ops::op::{Op, running_vm};
use crate::proxmox::preflight::guest::{Needs, inspect};

pub struct Reset;

impl Op for Reset {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        running_vm(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let needs = Needs { verb: "Reset", privileges: &["VM.PowerMgmt"], quorum: false };
        let (mut plan, seen) = inspect(cluster, request, needs).await?;
        let Some(seen) = seen else { return Ok(plan) };
        match seen.status() {
            _ if !seen.place.is_vm() => plan.fail("it is a container, which has no reset button; reboot it"),
            GuestStatus::Stopped => plan.fail("it is not running"),
            GuestStatus::Running => plan.pass("running"),
            status => plan.fail(format!("it is {status}, and would not boot; resume it first, or stop it")),
        }
        seen.require_free(&mut plan);
        plan.say("It boots again at once, and what it has not yet written is lost. Pending changes stay pending.");
        plan.step(PressReset { client: cluster.client.clone(), place: seen.place });
        Ok(plan)
    }
}

struct PressReset {
    client: Client,
    place: Place,
}

impl Step for PressReset {
    fn about(&self) -> StepAbout {
        StepAbout::new("Reset it").command(self.place.command("reset")).danger(Danger::CutsPower)
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        self.client.write(permit, &Write::post(self.place.path("status/reset"))).await
    }

    /// A reset keeps the process and its uptime, so only the task shows that it happened.
    async fn look(&self, context: &Context) -> Result<Look> {
        Ok(match self.client.live_status(&self.place).await?.status() {
            _ if context.task.is_none() => Look::not_done("the task of the reset"),
            GuestStatus::Running => Look::done(),
            status => Look::NotYet(format!("the guest to run (it is {status})")),
        })
    }
}
