use super::prelude::*;
use crate::libvirt::stats::ASLEEP;

pub struct Resume;

impl Op for Resume {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        unless(subject, |guest| matches!(guest.status, GuestStatus::Running | GuestStatus::Stopped), "not paused")
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Resume").await?;
        let (domain, runs) =
            (inspected.domain().clone(), |client, domain| power::becomes(client, domain, GuestStatus::Running));
        match inspected.status() {
            GuestStatus::Running => plan.say("It is already running."),
            GuestStatus::Paused | GuestStatus::IoError => {
                let about = StepAbout::new("Resume it").command(host.virsh_on("resume", &domain));
                plan.step(Call::new(host, about, (writes::RESUME, domain), runs));
            }
            status if status.word() == ASLEEP => {
                let about = StepAbout::new("Wake it").command(host.virsh_on("dompmwakeup", &domain));
                plan.step(Call::new(host, about, (writes::WAKE, (domain, 0)), move |client, (it, _)| runs(client, it)));
            }
            status => plan.fail(format!("it is {status}, not paused")),
        }
        Ok(plan)
    }
}
