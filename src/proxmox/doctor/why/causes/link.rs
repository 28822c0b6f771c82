use super::prelude::*;
use crate::model::Nic;
use crate::proxmox::doctor::why::wire::HostLink;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    let nics = facts.config()?.nics();
    if nics.is_empty() {
        return Ok(Verdict::NotApplicable);
    }
    let faults: Vec<_> = nics.iter().map(|nic| fault(facts, nic)).collect();
    let down: Vec<String> = faults.iter().flatten().flatten().cloned().collect();
    if down.is_empty() {
        faults.into_iter().collect::<Known<Vec<_>>>()?;
        return ruled_out(listed(nics.iter().map(|nic| format!("{} is up", nic.slot))));
    }
    let (impact, summary) = match down.len() == nics.len() {
        true => (Impact::Blocks, "Its network link is down"),
        false => (Impact::Possible, "Some of its network links are down"),
    };
    found(impact, summary, down, "Clear link_down on the device, or bring the interface up on the node with `ifup`.")
}

fn fault(facts: &Facts, nic: &Nic) -> Known<Option<String>> {
    if nic.link_down {
        return Ok(Some(format!("{} is disconnected (link_down=1)", nic.slot)));
    }
    let Some(name) = &nic.bridge else { return Ok(None) };
    let (links, node) = (facts.links.as_ref()?, &facts.guest.node);
    let link = |name: &Text| links.iter().find(|link| link.iface.raw() == name.raw());
    let bridge =
        link(name).ok_or(format!("{node} does not list {name}: it is a vnet, hidden from this login, or gone"))?;
    if !bridge.active.is_set() {
        return Ok(Some(format!("{}: the bridge {name} is down on {node}", nic.slot)));
    }
    let ports = [bridge.bridge_ports.items(), bridge.ovs_ports.items()].concat();
    let cut_off = !ports.is_empty() && ports.iter().all(|port| link(port).is_some_and(is_down));
    Ok(cut_off.then(|| format!("{}: every port of {name} is down on {node} ({})", nic.slot, listed(&ports))))
}

/// A card that the node's config names, but that the server did not find, has no state.
fn is_down(port: &HostLink) -> bool {
    !port.active.is_set() && (port.exists.is_set() || port.kind.raw() != "eth")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_down_at_the_device_the_bridge_or_its_ports() {
        let on = |links| healthy().with(|facts| facts.links = Ok(wire(links)));
        let bridge = json!({"iface": "vmbr0", "active": 1, "bridge_ports": "eno1"});
        on(json!([{"iface": "vmbr0"}])).blames("link-down");
        on(json!([bridge, {"iface": "eno1", "type": "eth", "exists": 1}])).blames("link-down");
        on(json!([bridge, {"iface": "eno1", "type": "eth"}])).rules_out("link-down");
        on(json!([{"iface": "vmbr0", "active": 1}, {"iface": "vmbr1"}])).rules_out("link-down");
        on(json!([])).cannot_check("link-down", "vnet");
        assert_eq!(healthy().configured("net1: virtio,link_down=1").blames("link-down").impact, Impact::Possible);
    }
}
