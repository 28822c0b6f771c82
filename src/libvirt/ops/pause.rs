use std::sync::Arc;

use super::op::{Op, running};
use crate::libvirt::client::writes;
use crate::libvirt::host::Host;
use crate::libvirt::steps::Call;
use crate::libvirt::steps::power::becomes;
use crate::model::{GuestStatus, Request, Result, StepAbout, Subject};
use crate::plan::Plan;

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
                plan.step(Call::new(host, about, pause, |client, domain| becomes(client, domain, GuestStatus::Paused)));
            }
            status => plan.fail(format!("it is {status}, not running")),
        }
        Ok(plan)
    }
}
