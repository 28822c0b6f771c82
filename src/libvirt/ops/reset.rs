use super::prelude::*;

pub struct Reset;

impl Op for Reset {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        running(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Reset").await?;
        let status = inspected.status();
        plan.require(*status == GuestStatus::Running, "running", format!("it is {status}, not running"));
        plan.say("What it has not yet written to its disks is lost.");
        let about =
            StepAbout::new("Reset it").command(host.virsh_on("reset", inspected.domain())).danger(Danger::CutsPower);
        let before = host.client.events.last_number();
        let reset = (writes::RESET, (inspected.domain().clone(), 0));
        plan.step(Call::new(host, about, reset, move |client, (domain, _)| async move {
            let was_reset = client.events.since_reset(domain.uuid, before).is_some();
            Ok(if was_reset { Verification::done() } else { Verification::NotYet("the event of its reset".into()) })
        }));
        Ok(plan)
    }
}
