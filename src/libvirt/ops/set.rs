use super::prelude::*;
use crate::libvirt::rpc::procedures as call;
use crate::model::operations::config::ONBOOT;
use crate::model::{Prefill, Switch};

pub struct Set;

impl Op for Set {
    async fn prefill(&self, host: &Host, request: &Request) -> Result<Prefill> {
        let is_on = host.client.read(call::AUTOSTART, host.inspect_target(request).await?.stats.domain).await?;
        Ok(Prefill { values: vec![(&ONBOOT, Switch(is_on).to_string())], ..Prefill::default() })
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let Switch(wanted) = request.required(&ONBOOT)?;
        let (mut plan, inspected) = host.begin(request, "Change").await?;
        let domain = inspected.domain().clone();
        if wanted && inspected.guest.is_template() {
            plan.fail("it is a template, which cannot run");
        } else if !inspected.is_persistent(host).await? {
            plan.fail("it is transient, so it disappears when its host stops");
        } else if host.client.read(call::AUTOSTART, domain.clone()).await? == wanted {
            plan.say(format!("Autostart is already {}.", Switch(wanted)));
            return Ok(plan);
        }
        plan.step(autostart(host, domain, wanted));
        Ok(plan)
    }
}

pub fn autostart(host: &Host, domain: Domain, wanted: bool) -> Call<(Domain, bool)> {
    let command = host.virsh_on("autostart", &domain);
    let command = if wanted { command } else { command.arg("--disable") };
    let about = StepAbout::new(format!("Turn autostart {}", Switch(wanted))).command(command);
    Call::new(host, about, (writes::SET_AUTOSTART, (domain, wanted)), |client, (domain, wanted)| async move {
        let holds = client.read(call::AUTOSTART, domain).await? == wanted;
        Ok(if holds { Verification::done() } else { Verification::not_done("autostart did not change") })
    })
}
