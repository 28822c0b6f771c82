use super::prelude::*;

pub struct StartNetwork;

impl Op for StartNetwork {
    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Start the networks of").await?;
        let mut networks = host.client.networks().await?;
        for name in inspected.next.networks.iter().filter(|name| networks.iter().all(|it| it.handle.name != **name)) {
            plan.fail(format!("the network {name} is not defined"));
        }
        networks.retain(|network| !network.is_active && inspected.next.networks.contains(&network.handle.name));
        if networks.is_empty() {
            plan.say("Its networks are already active.");
        }
        for handle in networks.into_iter().map(|network| network.handle) {
            plan.touches(Touch::Network(handle.name.clone()));
            let command = host.virsh("net-start").arg(&handle.name);
            let about = StepAbout::new(format!("Start the network {}", handle.name)).command(command);
            plan.step(Call::new(host, about, (writes::START_NETWORK, handle), |client, handle| async move {
                let is_active = client.networks().await?.iter().any(|it| it.handle == handle && it.is_active);
                Ok(if is_active { Verification::done() } else { Verification::NotYet("the network".into()) })
            }));
        }
        Ok(plan)
    }
}
