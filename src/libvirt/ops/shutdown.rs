use super::power_down::{Goal, ask};
use super::prelude::*;

pub struct Shutdown;

impl Op for Shutdown {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        running(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Shut down").await?;
        match inspected.status() {
            GuestStatus::Stopped => plan.say("It is already stopped."),
            _ => drop(ask(host, request, &inspected, Goal::Off, &mut plan).await?),
        }
        Ok(plan)
    }
}
