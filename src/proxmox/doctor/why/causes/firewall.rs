use super::prelude::*;
use crate::proxmox::doctor::why::wire::FirewallRule;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    let (nics, firewall) = (facts.config()?.nics(), &facts.firewall);
    let filtered: Vec<_> = nics.iter().filter(|nic| nic.firewall).map(|nic| &nic.slot).collect();
    if filtered.is_empty() {
        return ruled_out("it is not enabled on any network device");
    }
    for (level, options) in [("cluster", &firewall.cluster), ("guest", &firewall.guest)] {
        if options.as_ref().is_ok_and(|options| !options.enable.is_set()) {
            return ruled_out(format!("it is off for the {level}"));
        }
    }
    firewall.cluster.as_ref()?;
    let options = firewall.guest.as_ref()?;
    let mut rules: Vec<_> = firewall.rules.as_ref()?.iter().filter(|rule| rule.enable.is_set()).collect();
    rules.sort_by_key(|rule| rule.pos.whole());

    let in_force = format!("in force on {}", listed(&filtered));
    let mut selective = Vec::new();
    for (direction, traffic, policy) in [
        ("in", "incoming", options.policy_in.filled().unwrap_or("DROP".into())),
        ("out", "outgoing", options.policy_out.filled().unwrap_or("ACCEPT".into())),
    ] {
        let (rest, exceptions) = effect(&rules, direction, policy);
        if !exceptions.is_empty() {
            selective.push(format!("{traffic}: {}, otherwise {rest}", exceptions.join(", ")));
        } else if rest != "ACCEPT" {
            return found(
                if direction == "in" && filtered.len() == nics.len() { Impact::Blocks } else { Impact::Possible },
                format!("The firewall blocks every {traffic} connection"),
                vec![
                    format!("on for the cluster and the guest, and {in_force}"),
                    format!("{traffic}: {rest}, and no rule accepts anything"),
                ],
                "Add an ACCEPT rule to the guest's firewall for each port that it needs.",
            );
        }
    }
    match selective.is_empty() {
        true => ruled_out(format!("{in_force}, and accepts everything")),
        false => Err(format!("{in_force}, and it depends on the port ({})", selective.join("; "))),
    }
}

/// What happens to most packets, and the rules before that which may do otherwise.
fn effect(rules: &[&FirewallRule], direction: &str, policy: Text) -> (Text, Vec<String>) {
    let is_group = |rule: &FirewallRule| rule.kind.raw() == "group";
    let rules = || rules.iter().filter(|rule| is_group(rule) || rule.kind.raw() == direction);
    let catches_all = |rule: &FirewallRule| !is_group(rule) && rule.conditions().is_empty();
    let rest = rules().find(|rule| catches_all(rule)).and_then(|rule| rule.action.filled()).unwrap_or(policy);
    let differs = |rule: &FirewallRule| is_group(rule) || (rule.action.raw() == "ACCEPT") != (rest == "ACCEPT");
    let exceptions = rules().take_while(|rule| !catches_all(rule)).filter(|rule| differs(rule)).map(|rule| {
        let action = escaped(rule.action.raw());
        if is_group(rule) { format!("group {action}") } else { format!("{action} {}", rule.conditions().join(" ")) }
    });
    let exceptions = exceptions.collect();
    (rest, exceptions)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxmox::doctor::why::facts::{Facts, Firewall};

    fn walled(cluster: u8, guest: u8, nic: u8, rules: serde_json::Value) -> Facts {
        let options = |enable| Ok(wire(json!({"enable": enable})));
        let firewall = Firewall { cluster: options(cluster), guest: options(guest), rules: Ok(wire(rules)) };
        Facts { firewall, ..healthy().configured(&format!("net0: virtio,bridge=vmbr0,firewall={nic}")) }
    }

    #[test]
    fn it_counts_only_when_on_at_all_three_levels() {
        walled(1, 1, 1, json!([])).blames("firewall");
        for (cluster, guest, nic) in [(0, 1, 1), (1, 0, 1), (1, 1, 0)] {
            walled(cluster, guest, nic, json!([])).rules_out("firewall");
        }
        walled(1, 1, 1, json!([]))
            .with(|facts| facts.firewall.cluster = Err("denied".into()))
            .cannot_check("firewall", "denied");
    }

    #[test]
    fn rules_count_in_order_and_only_when_enabled() {
        let ssh = |enable| json!({"pos": 1, "type": "in", "action": "ACCEPT", "macro": "SSH", "enable": enable});
        let all = |action| json!({"pos": 0, "type": "in", "action": action, "enable": 1});
        walled(1, 1, 1, json!([ssh(1)])).cannot_check("firewall", "ACCEPT SSH, otherwise DROP");
        walled(1, 1, 1, json!([{"type": "group", "action": "web", "enable": 1}])).cannot_check("firewall", "group web");
        walled(1, 1, 1, json!([all("ACCEPT")])).rules_out("firewall");
        walled(1, 1, 1, json!([ssh(0)])).blames("firewall");
        walled(1, 1, 1, json!([ssh(1), all("REJECT")])).blames("firewall");
    }
}
