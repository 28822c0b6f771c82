//! The cluster's membership and ids.

use super::prelude::*;

pub fn routes() -> Vec<Route> {
    let audited = [
        route("GET /cluster/status", status),
        route("GET /cluster/config/nodes", |cluster, _| rows(members(cluster))),
        route("GET /cluster/config/join", join).takes(&["node"]),
        route("GET /cluster/config/qdevice", qdevice),
    ];
    let mut routes = Vec::from(audited.map(|route| route.needs("/", "Sys.Audit")));
    routes.push(route("GET /cluster/nextid", next_id).takes(&["vmid:vmid"]));
    routes
}

fn status(cluster: &mut Cluster, call: &Call) -> Outcome {
    let (count, quorate) = (cluster.nodes.len(), u8::from(cluster.quorate(ENTRY)));
    let summary = json!({
        "id": "cluster", "type": "cluster", "name": "lab", "nodes": count,
        "quorate": quorate, "version": count + 1,
    });
    let nodes = cluster.nodes.iter().enumerate().map(|(index, node)| {
        json!({
            "id": format!("node/{}", node.name), "type": "node", "name": node.name, "ip": node.address,
            "nodeid": if count > 1 { index + 1 } else { 0 }, "level": if node.setup.subscribed { "c" } else { "" },
            "local": u8::from(index == call.entry), "online": u8::from(cluster.online(index)),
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
        row["pve_fp"] = json!(cluster.nodes[index].certificate.fingerprint);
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
    let connected =
        json!({"Model": "Net", "Algorithm": "Fifty-Fifty split", "QNetd host": "127.0.2.2:5403", "State": "Connected"});
    data(if cluster.setup.qdevice { connected } else { json!({}) })
}

fn next_id(cluster: &mut Cluster, call: &Call) -> Outcome {
    match call.number("vmid") {
        Some(vmid) if cluster.guests.contains_key(&vmid) => {
            Err(Refusal::parameter("vmid", format!("VM {vmid} already exists")))
        }
        wanted => data(wanted.or((100..).find(|vmid| !cluster.guests.contains_key(vmid))).map(|id| id.to_string())),
    }
}
