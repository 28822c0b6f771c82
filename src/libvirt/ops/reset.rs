use std::sync::Arc;

use super::op::{Op, running};
use crate::libvirt::client::writes;
use crate::libvirt::host::Host;
use crate::libvirt::steps::Call;
use crate::model::{Danger, GuestStatus, Request, Result, StepAbout, Subject};
use crate::plan::{Look, Plan};

pub struct Reset;

impl Op for Reset {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        running(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, seen) = host.begin(request, "Reset").await?;
        plan.require(
            *seen.status() == GuestStatus::Running,
            "running",
            format!("it is {}, not running", seen.status()),
        );
        plan.say("What it has not yet written to its disks is lost.");
        let about = StepAbout::new("Reset it").command(host.virsh_on("reset", seen.domain())).danger(Danger::CutsPower);
        let before = host.client.events.last_number();
        plan.step(Call::new(
            host,
            about,
            (writes::RESET, (seen.domain().clone(), 0)),
            move |client, (domain, _)| async move {
                let was_reset = client.events.since_reset(domain.uuid, before).is_some();
                Ok(if was_reset { Look::done() } else { Look::NotYet("the event of its reset".into()) })
            },
        ));
        Ok(plan)
    }
}
