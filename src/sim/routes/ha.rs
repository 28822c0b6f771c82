//! The HA manager: its state, its rules, and the moves that it makes.

use super::migrate::{self, Order};
use super::prelude::*;
use crate::sim::HaRule;

/// The manager works in rounds.
const ROUND: f64 = 6.0;

pub fn routes() -> Vec<Route> {
    let routes = [
        route("GET /cluster/ha/resources", resources).takes(&["type:ct|vm"]),
        route("GET /cluster/ha/status/current", status),
        route("GET /cluster/ha/rules", rules),
        route("GET /cluster/ha/groups", groups),
    ];
    routes.map(|route| route.needs("/", "Sys.Audit")).into()
}

/// The state that was asked for, of which `error` and the passing states are outcomes.
fn requested(state: &str) -> &str {
    match state {
        "stopped" | "request_stop" => "stopped",
        "disabled" | "ignored" => state,
        _ => "started",
    }
}

fn resources(cluster: &mut Cluster, call: &Call) -> Outcome {
    rows(cluster.guests.values().filter_map(|guest| {
        let (state, kind, sid) = (requested(guest.ha?), guest.at.kind.pick("vm", "ct"), guest.at.ha_id());
        let row = json!({"sid": sid, "type": kind, "state": state, "digest": sha1(&sid)});
        call.get("type").is_none_or(|wanted| wanted == kind).then_some(row)
    }))
}

fn named_rules(cluster: &Cluster) -> impl Iterator<Item = (String, &HaRule)> {
    cluster.setup.ha_rules.iter().zip(1..).map(|(rule, number): (_, u32)| (format!("rule{number}"), rule))
}

fn status(cluster: &mut Cluster, _: &Call) -> Outcome {
    let (node, quorate) = (cluster.name(ENTRY), cluster.quorate(ENTRY));
    let status = if quorate { "OK".into() } else { format!("No quorum on node '{node}'!") };
    let quorum =
        json!({"id": "quorum", "type": "quorum", "node": node, "quorate": u8::from(quorate), "status": status});
    let services = cluster.guests.values().filter_map(|guest| {
        let (state, sid, node) = (guest.ha?, guest.at.ha_id(), cluster.name(guest.at.node));
        let is_its_group = |rule: &HaRule| matches!(rule, HaRule::Nodes { guest: own, .. } if *own == guest.at.vmid);
        let group = named_rules(cluster).find(|(_, rule)| !cluster.is_v9() && is_its_group(rule)).map(|(name, _)| name);
        Some(present(json!({
            "id": format!("service:{sid}"), "type": "service", "sid": sid, "node": node, "state": state,
            "crm_state": state, "request_state": requested(state), "status": format!("{sid} ({node}, {state})"),
            "max_restart": 1, "max_relocate": 1, "group": group,
        })))
    });
    let services: Vec<Value> = services.collect();
    let daemon = |id: &str, kind: &str, node: &str, state: &str| {
        let status = format!("{node} ({state}, {})", jiff::Timestamp::now().strftime("%a %b %e %T %Y"));
        json!({"id": id, "type": kind, "node": node, "status": status, "timestamp": unix_time()})
    };
    let agents = cluster.nodes.iter().enumerate().map(|(index, node)| {
        let state = match () {
            () if node.setup.maintenance.is_some() => "maintenance mode",
            () if !cluster.online(index) => "old timestamp - dead?",
            () if cluster.guests_on(index).any(|guest| guest.ha.is_some()) => "active",
            () => "idle",
        };
        daemon(&format!("lrm:{}", node.name), "lrm", &node.name, state)
    });
    let daemons = [daemon("master", "master", node, "active")].into_iter().chain(agents);
    let daemons: Vec<Value> = daemons.filter(|_| !services.is_empty()).collect();
    rows([quorum].into_iter().chain(daemons).chain(services))
}

fn rules(cluster: &mut Cluster, _: &Call) -> Outcome {
    if !cluster.is_v9() {
        return Err(Refusal::new(501, "Method 'GET /cluster/ha/rules' not implemented"));
    }
    let ids =
        |guests: &[u32]| Vec::from_iter(guests.iter().flat_map(|id| cluster.locate(*id)).map(At::ha_id)).join(",");
    let pair =
        |guests: &[u32], affinity| json!({"type": "resource-affinity", "resources": ids(guests), "affinity": affinity});
    rows(named_rules(cluster).map(|(name, rule)| {
        let mut row = match rule {
            HaRule::Nodes { guest, nodes, strict } => {
                json!({"type": "node-affinity", "resources": ids(&[*guest]), "nodes": nodes, "strict": u8::from(*strict)})
            }
            HaRule::Together(guests) => pair(guests, "positive"),
            HaRule::Apart(guests) => pair(guests, "negative"),
        };
        extend(&mut row, json!({"digest": sha1(&name), "rule": name}));
        row
    }))
}

fn groups(cluster: &mut Cluster, _: &Call) -> Outcome {
    if cluster.is_v9() {
        refuse!("cannot index groups: ha groups have been migrated to rules");
    }
    rows(named_rules(cluster).filter_map(|(name, rule)| {
        let HaRule::Nodes { nodes, strict, .. } = rule else { return None };
        Some(json!({"group": name, "type": "group", "nodes": nodes, "restricted": u8::from(*strict), "nofailback": 0}))
    }))
}

/// The other guests of the rules that keep this one with them, or apart from them.
fn bound_to(cluster: &Cluster, vmid: u32, together: bool) -> Vec<At> {
    let lists = cluster.setup.ha_rules.iter().filter_map(|rule| match rule {
        HaRule::Together(guests) if together => Some(guests),
        HaRule::Apart(guests) if !together => Some(guests),
        _ => None,
    });
    let others = lists.filter(|guests| cluster.is_v9() && guests.contains(&vmid)).flatten().filter(|id| **id != vmid);
    others.flat_map(|other| cluster.locate(*other)).collect()
}

/// The task only files the request.
pub fn request_migration(cluster: &mut Cluster, call: &Call, target: usize) -> Outcome {
    let at = call.at();
    data(cluster.start_task(call.origin(), "hamigrate", at.vmid, move |worker| async move {
        worker.with(|cluster| {
            let (sid, node) = (at.ha_id(), cluster.name(target).to_owned());
            cluster.log(worker.pid, format!("Requesting HA migration for {at} to node {node}"));
            if bound_to(cluster, at.vmid, false).iter().any(|other| other.node == target) {
                cluster.log(worker.pid, format!("cannot migrate resource '{sid}' to node '{node}':"));
                refuse!("command 'ha-manager migrate {sid} {node}' failed: exit code 2");
            } else if cluster.nodes[target].setup.maintenance.is_none() {
                [at].into_iter().chain(bound_to(cluster, at.vmid, true)).for_each(|at| move_soon(cluster, at, target));
            }
            Ok(())
        })
    }))
}

fn move_soon(cluster: &mut Cluster, at: At, target: usize) {
    cluster.start_job(move |manager| async move {
        manager.pause(ROUND).await;
        let order = Order { at, target, storage_map: String::new(), with_local_disks: true, force: true };
        let begun = manager.with(|cluster| {
            let before = cluster.guest_mut(at).ok().filter(|guest| guest.ha != Some("migrate"))?.ha.replace("migrate");
            Some((before, migrate::start(cluster, ROOT, order)))
        });
        let Some((before, upid)) = begun else { return };
        manager.await_task(&upid).await;
        manager.with(|cluster| cluster.guests.get_mut(&at.vmid).into_iter().for_each(|guest| guest.ha = before));
    });
}

fn failover_node(cluster: &Cluster, at: At) -> Option<usize> {
    let allows = |node: usize, rule: &HaRule| match rule {
        HaRule::Nodes { guest, nodes, strict: true } if *guest == at.vmid => {
            list(nodes).any(|entry| entry.split(':').next() == Some(cluster.name(node)))
        }
        _ => true,
    };
    (0..cluster.nodes.len()).find(|node| {
        cluster.online(*node)
            && cluster.nodes[*node].setup.maintenance.is_none()
            && cluster.setup.ha_rules.iter().all(|rule| allows(*node, rule))
            && bound_to(cluster, at.vmid, false).iter().all(|other| other.node != *node)
    })
}

pub fn set_maintenance(cluster: &mut Cluster, node: &str, enabled: bool) -> Result {
    let node = cluster.node(node)?;
    let running = cluster.guests_on(node).filter(|guest| enabled && guest.ha == Some("started"));
    let leaving: Vec<At> = running.map(|guest| guest.at).collect();
    let away = enabled.then(|| leaving.iter().map(|at| at.vmid).collect());
    for vmid in std::mem::replace(&mut cluster.nodes[node].setup.maintenance, away).unwrap_or_default() {
        let at = cluster.locate(vmid)?;
        if at.node != node {
            move_soon(cluster, at, node);
        }
    }
    for at in leaving {
        if let Some(target) = failover_node(cluster, at) {
            move_soon(cluster, at, target);
        }
    }
    Ok(())
}
