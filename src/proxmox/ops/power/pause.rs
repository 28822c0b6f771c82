use crate::proxmox::ops::prelude::*;

pub struct Pause;

impl Op for Pause {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        running_vm(subject, access)?;
        unless(matches!(subject, Subject::Guest(guest) if guest.status == GuestStatus::Paused), "already paused")
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = inspect_quorum_optional(cluster, request, "Pause", &["VM.PowerMgmt"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        match inspected.status() {
            _ if !inspected.place.is_vm() => plan.fail("it is a container, and only VMs can be paused"),
            GuestStatus::Paused => {
                plan.say("It is already paused.");
                return Ok(plan);
            }
            GuestStatus::Running => plan.say("It does not respond until it is resumed, and its clock falls behind."),
            status => plan.fail(format!("it is {status}, not running")),
        }
        inspected.require_free(&mut plan);
        plan.step(PowerStep::plain(cluster, &inspected, "Pause it", "suspend", Goal::Paused));
        Ok(plan)
    }
}
