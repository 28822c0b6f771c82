use super::prelude::*;

pub struct Pause;

impl Op for Pause {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        running(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Pause").await?;
        match inspected.status() {
            GuestStatus::Paused => plan.say("It is already paused."),
            GuestStatus::Running => {
                let about = StepAbout::new("Pause it").command(host.virsh_on("suspend", inspected.domain()));
                let pause = (writes::PAUSE, inspected.domain().clone());
                plan.step(Call::new(host, about, pause, |client, it| power::becomes(client, it, GuestStatus::Paused)));
            }
            status => plan.fail(format!("it is {status}, not running")),
        }
        Ok(plan)
    }
}
