use crate::model::operations::repair::{BRIDGE, NIC};
use crate::proxmox::ops::prelude::*;

pub struct SetBridge;

impl Op for SetBridge {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        unlocked(permitted(subject, access, "VM.Config.Network")?)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let bridges = cluster.client.bridge_names(&cluster.locate(guest_of(request)?).await?.node).await?;
        Ok(bridges.into_iter().map(|value| choice_for(&BRIDGE, value, "")).collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (bridge, slot): (String, _) =
            (request.required(&BRIDGE)?, request.text(&NIC).unwrap_or("net0").to_lowercase());
        let (mut plan, inspected) =
            inspect_for_edit(cluster, request, "Change the bridge of", &["VM.Config.Network"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let next = &inspected.next;
        let node = &inspected.place.node;
        editing::require_bridge(node, &bridge, &cluster.client.bridge_names(node).await?, &mut plan);
        match (next.nics().into_iter().find(|nic| nic.slot == slot.as_str()), next.get(&slot)) {
            (Some(nic), _) if nic.bridge.as_ref().is_some_and(|old| *old == bridge.as_str()) => {
                plan.say(format!("{slot} is already there."))
            }
            (Some(_), Some(value)) => {
                plan.say("This decides which network the guest is on, and takes effect at once if it runs.");
                let (title, value) =
                    (format!("Move {slot} to {}", escaped(&bridge)), Properties(value.raw()).with("bridge", &bridge));
                plan.step(SetConfig::new(&cluster.client, &inspected, title, &slot, value));
            }
            _ => plan.fail(format!("it has no NIC {}", escaped(&slot))),
        }
        Ok(plan)
    }
}
