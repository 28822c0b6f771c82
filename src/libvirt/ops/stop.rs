use super::prelude::*;

pub struct Stop;

impl Op for Stop {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        unless(subject, |guest| !guest.status.is_up(), "not running")
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Stop").await?;
        if !inspected.is_up() {
            plan.say("It is already stopped.");
            return Ok(plan);
        } else if !inspected.is_persistent(host).await? {
            plan.warn("it is transient, so its definition is lost when it stops");
        }
        plan.say("What it has not yet written to its disks is lost.");
        plan.step(power::cut(host, inspected.domain()));
        Ok(plan)
    }
}
