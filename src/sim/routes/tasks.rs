use std::cmp::Reverse;

use super::prelude::*;
use crate::sim::cluster::access::owner;
use crate::sim::cluster::tasks::Task;
use crate::sim::spec::KILLED;

/// Each node tells the cluster of its running tasks, and of finished ones up to this many in all.
const BROADCAST: usize = 25;

pub fn routes() -> Vec<Route> {
    const FILTERS: &str = "errors:b limit:i start:i since:i until:i source:archive|active|all statusfilter typefilter \
        userfilter vmid:vmid";
    vec![
        route("GET /cluster/tasks", cluster_tasks),
        route("GET N/tasks", node_tasks).takes(&[FILTERS]),
        route("GET N/tasks/{upid}/status", status),
        route("GET N/tasks/{upid}/log", log).takes(&["start:i limit:i"]),
        route("DELETE N/tasks/{upid}", stop),
    ]
}

fn row(cluster: &Cluster, task: &Task) -> Value {
    present(json!({
        "upid": task.upid, "node": cluster.name(task.node), "type": task.kind, "id": task.id,
        "user": owner(&task.user), "tokenid": task.user.split_once('!').map(|(_, token)| token),
        "starttime": task.started,
    }))
}

fn outcome(task: &Task) -> Value {
    json!({"endtime": task.ended.as_ref().map(|(time, _)| time), "status": task.exit()})
}

/// Running tasks first, then the newest.
fn in_order<'a>(tasks: impl Iterator<Item = &'a Task>) -> Vec<&'a Task> {
    let mut tasks: Vec<_> = tasks.collect();
    tasks.sort_by_key(|task| (task.ended.is_some(), Reverse((task.started, task.pid))));
    tasks
}

fn cluster_tasks(cluster: &mut Cluster, call: &Call) -> Outcome {
    let (sees_all, mut counts) = (cluster.may(&call.who, "/", "Sys.Audit"), vec![0; cluster.nodes.len()]);
    let mut tasks = in_order(cluster.tasks.values());
    tasks.retain(|task| {
        counts[task.node] += 1;
        (task.ended.is_none() || counts[task.node] <= BROADCAST) && (sees_all || owner(&task.user) == call.who)
    });
    rows(tasks.into_iter().map(|task| {
        let mut row = row(cluster, task);
        extend(&mut row, outcome(task));
        let running = task.ended.is_none();
        extend(&mut row, json!({"saved": if running { "0" } else { "1" }, "pid": running.then_some(task.pid)}));
        row
    }))
}

fn owns(call: &Call, user: &str) -> bool {
    user == call.who || owner(user) == call.who
}

fn passes_filters(call: &Call, task: &Task) -> bool {
    let class = match task.exit() {
        Some("OK") => "ok",
        Some(exit) if exit.starts_with("WARNINGS: ") => "warning",
        Some(KILLED) | None => "unknown",
        Some(_) => "error",
    };
    let source = match call.text("source") {
        "all" => true,
        "active" => task.ended.is_none(),
        _ => task.ended.is_some(),
    };
    source
        && !(call.flag("errors") && class == "ok")
        && call.get("statusfilter").is_none_or(|classes| list(classes).any(|wanted| wanted.eq_ignore_ascii_case(class)))
        && call.get("typefilter").is_none_or(|kind| kind == task.kind)
        && call.get("userfilter").is_none_or(|user| task.user.contains(user))
        && call.get("vmid").is_none_or(|vmid| vmid == task.id)
        && call.number("since").is_none_or(|since: i64| task.started >= since)
        && call.number("until").is_none_or(|until: i64| task.started <= until)
}

fn node_tasks(cluster: &mut Cluster, call: &Call) -> Outcome {
    let sees_all = cluster.may(&call.who, &call.fill("/nodes/{node}"), "Sys.Audit");
    let visible = |task: &&Task| task.node == call.node && (sees_all || owns(call, &task.user));
    let tasks = in_order(cluster.tasks.values().filter(visible).filter(|task| passes_filters(call, task)));
    let shown = tasks.iter().skip(call.number("start").unwrap_or(0)).take(call.number("limit").unwrap_or(50));
    let shown = shown.map(|task| {
        let mut row = row(cluster, task);
        extend(&mut row, json!({"pid": task.pid, "pstart": task.process_start()}));
        extend(&mut row, outcome(task));
        if task.ended.is_none() {
            row.as_object_mut().map(|row| row.remove("tokenid"));
            extend(&mut row, json!({"status": "RUNNING", "saved": "0", "user": task.user}));
        }
        row
    });
    page(shown.collect(), tasks.len())
}

/// The task, if this node has it, once the caller has shown that it is theirs or that they have `privilege`.
fn find<'a>(cluster: &'a Cluster, call: &Call, privilege: &str) -> Result<Option<&'a Task>> {
    let upid = call.text("upid");
    let ["UPID", _, pid, _, _, _, _, user, ""] = upid.split(':').collect::<Vec<_>>()[..] else {
        return Err(Refusal::parameter("upid", "unable to parse worker upid"));
    };
    if !owns(call, user) {
        cluster.require(&call.who, &call.fill("/nodes/{node}"), privilege)?;
    }
    let task = u32::from_str_radix(pid, 16).ok().and_then(|pid| cluster.tasks.get(&pid));
    Ok(task.filter(|task| task.upid == upid && task.node == call.node))
}

fn no_such_task() -> Refusal {
    Refusal::parameter("upid", "no such task")
}

fn status(cluster: &mut Cluster, call: &Call) -> Outcome {
    let task = find(cluster, call, "Sys.Audit")?.ok_or_else(no_such_task)?;
    let (mut row, status) = (row(cluster, task), task.exit().map_or("running", |_| "stopped"));
    extend(&mut row, json!({"pid": task.pid, "pstart": task.process_start()}));
    extend(&mut row, json!({"status": status, "exitstatus": task.exit()}));
    data(row)
}

fn log(cluster: &mut Cluster, call: &Call) -> Outcome {
    let (start, limit) = (call.number("start").unwrap_or(0), call.number("limit").unwrap_or(50));
    let only = |text| page(vec![json!({"n": 1, "t": text})], 1);
    match find(cluster, call, "Sys.Audit")? {
        None => only("unable to open file - No such file or directory"),
        Some(task) if task.log.is_empty() && start == 0 => only("no content"),
        Some(task) => {
            let lines = task.log.iter().zip(1..).skip(start).take(if limit == 0 { usize::MAX } else { limit });
            // The server takes the bytes for Latin-1, and so encodes them twice.
            let lines =
                lines.map(|(line, n): (_, u32)| json!({"n": n, "t": line.bytes().map(char::from).collect::<String>()}));
            page(lines.collect(), task.log.len())
        }
    }
}

fn stop(cluster: &mut Cluster, call: &Call) -> Outcome {
    let pid = find(cluster, call, "Sys.Modify")?.ok_or_else(no_such_task)?.pid;
    cluster.interrupt(pid);
    data(())
}
