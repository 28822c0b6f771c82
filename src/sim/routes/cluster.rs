//! The cluster's membership, ids and HA.

use serde_json::{Value, json};

use super::{
    call::Call,
    resources::node_fingerprint,
    route::{Outcome, Route, data, route, rows},
};
use crate::sim::{
    cluster::{Cluster, ENTRY, config::sha1},
    refusal::Refusal,
};

pub fn routes() -> Vec<Route> {
    let audited = [
        route("GET /cluster/status", status),
        route("GET /cluster/config/nodes", |cluster, _| rows(members(cluster))),
        route("GET /cluster/config/join", join).takes(&["node"]),
        route("GET /cluster/config/qdevice", qdevice),
        route("GET /cluster/ha/resources", ha_resources).takes(&["type:ct|vm"]),
        route("GET /cluster/ha/status/current", ha_status),
    ];
    let mut routes = Vec::from(audited.map(|route| route.needs("/", "Sys.Audit")));
    routes.push(route("GET /cluster/nextid", next_id).takes(&["vmid:vmid"]));
    routes
}

fn status(cluster: &mut Cluster, _: &Call) -> Outcome {
    let (count, quorate) = (cluster.nodes.len(), u8::from(cluster.quorate(ENTRY)));
    let summary = json!({
        "id": "cluster", "type": "cluster", "name": "lab", "nodes": count,
        "quorate": quorate, "version": count + 1,
    });
    let nodes = cluster.nodes.iter().enumerate().map(|(index, node)| {
        json!({
            "id": format!("node/{}", node.name), "type": "node", "name": node.name, "ip": node.address,
            "nodeid": if count > 1 { index + 1 } else { 0 }, "level": if node.setup.subscribed { "c" } else { "" },
            "local": u8::from(index == ENTRY), "online": u8::from(cluster.online(index)),
        })
    });
    rows((count > 1).then_some(summary).into_iter().chain(nodes))
}

fn members(cluster: &Cluster) -> impl Iterator<Item = Value> {
    cluster.nodes.iter().zip(1..).filter(|_| cluster.nodes.len() > 1).map(|(node, id): (_, u32)| {
        json!({
            "name": node.name, "node": node.name, "nodeid": id.to_string(),
            "quorum_votes": "1", "ring0_addr": node.address,
        })
    })
}

fn join(cluster: &mut Cluster, _: &Call) -> Outcome {
    let nodes = members(cluster).enumerate().map(|(index, mut row)| {
        row.as_object_mut().map(|row| row.remove("node"));
        row["pve_addr"] = row["ring0_addr"].clone();
        row["pve_fp"] = json!(node_fingerprint(cluster, index));
        row
    });
    let nodes: Vec<_> = nodes.collect();
    if nodes.is_empty() {
        return Err(Refusal::new(424, "node is not in a cluster, no join info available!"));
    }
    let totem = json!({
        "cluster_name": "lab", "config_version": (nodes.len() + 1).to_string(), "version": "2", "secauth": "on",
        "interface": {"0": {"linknumber": "0"}}, "ip_version": "ipv4-6", "link_mode": "passive",
    });
    let digest = sha1(&totem.to_string());
    data(json!({"nodelist": nodes, "preferred_node": cluster.name(ENTRY), "totem": totem, "config_digest": digest}))
}

fn qdevice(cluster: &mut Cluster, _: &Call) -> Outcome {
    data(match cluster.setup.qdevice {
        true => {
            json!({
                "Model": "Net", "Algorithm": "Fifty-Fifty split",
                "QNetd host": "127.0.2.2:5403", "State": "Connected",
            })
        }
        false => json!({}),
    })
}

fn next_id(cluster: &mut Cluster, call: &Call) -> Outcome {
    match call.number("vmid") {
        Some(vmid) if cluster.guests.contains_key(&vmid) => {
            Err(Refusal::parameter("vmid", format!("VM {vmid} already exists")))
        }
        wanted => data(wanted.or((100..).find(|vmid| !cluster.guests.contains_key(vmid))).map(|id| id.to_string())),
    }
}

/// The state that was asked for, of which `error` and the passing states are outcomes.
fn requested(state: &str) -> &str {
    match state {
        "stopped" | "request_stop" => "stopped",
        "disabled" | "ignored" => state,
        _ => "started",
    }
}

fn ha_resources(cluster: &mut Cluster, call: &Call) -> Outcome {
    rows(cluster.guests.values().filter_map(|guest| {
        let (state, kind, sid) = (requested(guest.ha?), guest.at.kind.pick("vm", "ct"), guest.at.ha_id());
        let row = json!({"sid": sid, "type": kind, "state": state, "digest": sha1(&sid)});
        call.get("type").is_none_or(|wanted| wanted == kind).then_some(row)
    }))
}

fn ha_status(cluster: &mut Cluster, _: &Call) -> Outcome {
    let (node, quorate) = (cluster.name(ENTRY), cluster.quorate(ENTRY));
    let status = if quorate { "OK".into() } else { format!("No quorum on node '{node}'!") };
    let quorum =
        json!({"id": "quorum", "type": "quorum", "node": node, "quorate": u8::from(quorate), "status": status});
    let services = cluster.guests.values().filter_map(|guest| {
        let (state, sid, node) = (guest.ha?, guest.at.ha_id(), cluster.name(guest.at.node));
        Some(json!({
            "id": format!("service:{sid}"), "type": "service", "sid": sid, "node": node, "state": state,
            "crm_state": state, "request_state": requested(state), "status": format!("{sid} ({node}, {state})"),
            "max_restart": 1, "max_relocate": 1,
        }))
    });
    rows([quorum].into_iter().chain(services))
}
