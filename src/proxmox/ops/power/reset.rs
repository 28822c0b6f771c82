use crate::proxmox::ops::prelude::*;

pub struct Reset;

impl Op for Reset {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        running_vm(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = inspect_quorum_optional(cluster, request, "Reset", &["VM.PowerMgmt"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        match inspected.status() {
            _ if !inspected.place.is_vm() => plan.fail("it is a container, which has no reset button; reboot it"),
            GuestStatus::Stopped => plan.fail("it is not running"),
            GuestStatus::Running => plan.pass("running"),
            status => plan.fail(format!("it is {status}, and would not boot; resume it first, or stop it")),
        }
        inspected.require_free(&mut plan);
        plan.say("It boots again at once, and what it has not yet written is lost. Pending changes stay pending.");
        let about = StepAbout::new("Reset it").command(inspected.place.command("reset")).danger(Danger::CutsPower);
        let write = Write::post(inspected.place.path("status/reset"));
        plan.step(WriteAndVerify::proven_by_task(&cluster.client, about, inspected.place, is_reset).after(write));
        Ok(plan)
    }
}

/// A reset keeps the process and its uptime, so only the task shows that it happened.
async fn is_reset(client: Client, place: GuestLocation, has_task: bool) -> Result<Verification> {
    Ok(match client.live_status(&place).await?.status() {
        _ if !has_task => Verification::not_done("the task of the reset"),
        GuestStatus::Running => Verification::done(),
        status => Verification::NotYet(format!("the guest to run (it is {status})")),
    })
}
