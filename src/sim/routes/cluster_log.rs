//! The cluster log: each task's start and end, and each change to a VM's config.

use super::prelude::*;
use crate::sim::cluster::LogLine;
use crate::sim::spec::KILLED;

const KEPT: usize = 1000;

pub fn routes() -> Vec<Route> {
    vec![route("GET /cluster/log", read).takes(&["max:count"])]
}

pub fn note_update(cluster: &mut Cluster, call: &Call) {
    let changed = call.params.keys().filter(|key| *key != "digest");
    let words = changed.map(|key| format!(" -{key} {}", if key == "cipassword" { "<hidden>" } else { call.text(key) }));
    let message = format!("update VM {}:{}", call.at().vmid, String::from_iter(words));
    let uid = cluster.next_pid() * 2;
    cluster.log_lines.drain(..cluster.log_lines.len().saturating_sub(KEPT));
    let line = LogLine { uid, time: unix_time(), node: call.node, user: call.who.clone(), priority: 6, message };
    cluster.log_lines.push(line);
}

fn read(cluster: &mut Cluster, call: &Call) -> Outcome {
    let mut lines = cluster.log_lines.clone();
    for task in cluster.tasks.values() {
        let (node, user) = (task.node, &task.user);
        let line = |uid, time, priority, message| LogLine { uid, time, node, user: user.clone(), priority, message };
        lines.push(line(task.pid * 2, task.started, 6, format!("starting task {}", task.upid)));
        if let Some((time, exit)) = task.ended.as_ref().filter(|(_, exit)| exit != KILLED) {
            let priority = if exit == "OK" { 6 } else { 3 };
            lines.push(line(task.pid * 2 + 1, *time, priority, format!("end task {} {exit}", task.upid)));
        }
    }
    let sees_all = cluster.may(&call.who, "/", "Sys.Syslog");
    lines.retain(|line| sees_all || line.user == call.who);
    lines.sort_by_key(|line| std::cmp::Reverse((line.time, line.uid)));
    rows(lines.iter().take(call.number("max").unwrap_or(50).min(KEPT)).map(|line| {
        let node = cluster.name(line.node);
        json!({
            "uid": line.uid.to_string(), "id": format!("{}:{node}", line.uid), "time": line.time, "pri": line.priority,
            "tag": "pvedaemon", "pid": 1207, "node": node, "user": line.user, "msg": line.message,
        })
    }))
}
