use pvedeck::sim::{self, Fault, GuestSpec, TaskSpec};
use serde_json::{Value, json};

use crate::support::{Lab, wait_until};

fn row(rows: &Value, key: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row[key] == value)
        .unwrap_or_else(|| panic!("no {value} in {rows}"))
        .clone()
}

#[test]
fn guests_come_with_the_fields_of_the_contract() {
    let lab = Lab::new();
    let guests = lab.pvedeck("list guests -o json").run().exits(0).json();
    assert_eq!(guests.as_array().unwrap().len(), lab.sim.vmids().len());
    let husk = row(&guests, "vmid", sim::VM_HUSK);
    let fields = ["id", "source", "node", "kind", "status", "template", "lock", "tags"].map(|key| husk[key].clone());
    assert_eq!(json!(fields), json!(["127.0.0.1/131", "127.0.0.1", "pve1", "vm", "stopped", false, "create", []]));
    assert_eq!(row(&guests, "vmid", sim::CT_RUNNING)["kind"], "container");
    assert_eq!(row(&guests, "vmid", sim::TEMPLATE)["template"], true);
    assert_eq!(row(&guests, "vmid", sim::VM_TERRAFORM)["managed_by"], "terraform");
    assert_eq!(row(&guests, "vmid", sim::VM_WITH_AGENT)["lock"], Value::Null);
}

#[test]
fn nodes_and_storage_come_with_the_fields_of_the_contract() {
    let lab = Lab::new();
    let node = row(&lab.pvedeck("-o json list nodes").run().exits(0).json(), "name", "pve2");
    assert_eq!(node["status"], "online");
    assert!((0.0..=1.0).contains(&node["cpu"].as_f64().unwrap()));
    assert!(node["memory_used"].as_u64().unwrap() < node["memory_total"].as_u64().unwrap());
    let storage = row(&lab.pvedeck("list storage node:pve2 -o json").run().exits(0).json(), "name", "linstor");
    assert_eq!(json!([storage["node"], storage["kind"], storage["status"]]), json!(["pve2", "drbd", "available"]));
    assert!(storage["used"].as_u64().unwrap() < storage["total"].as_u64().unwrap());
}

#[test]
fn a_filter_narrows_the_list_and_a_bad_one_is_named() {
    let lab = Lab::new();
    let locked = lab.pvedeck("list guests lock: '!lock:suspended' -o json").run().exits(0).json();
    let vmids: Vec<_> = locked.as_array().unwrap().iter().map(|guest| guest["vmid"].clone()).collect();
    assert_eq!(vmids, [sim::VM_HUSK, sim::VM_STALE_BACKUP_LOCK]);
    lab.pvedeck("list guests colour:red").run().exits(2).says("'colour:' is not a filter key");
}

#[test]
fn a_dead_nodes_guests_and_storage_are_unknown_at_once() {
    let lab = Lab::with(|options| options.speed = 1.0);
    lab.sim.inject(Fault::DeadNode("pve2".into()));
    lab.sim.advance(std::time::Duration::from_secs(20));
    let node = row(&lab.pvedeck("list nodes -o json").run().json(), "name", "pve2");
    assert_eq!(json!([node["status"], node["cpu"], node["memory_used"]]), json!(["offline", null, null]));
    let guest = row(&lab.pvedeck("list guests -o json").run().json(), "vmid", sim::VM_TERRAFORM);
    assert_eq!(json!([guest["status"], guest["cpu"]]), json!(["unknown", null]));
    assert!(guest["name"].is_string(), "the server should still be repeating its last sample");
    lab.pvedeck("list storage node:pve2").run().exits(0).says("unknown").never_says("available");
    lab.pvedeck("show 107").run().exits(1).says("its node pve2 is offline");
}

#[test]
fn show_has_the_agents_addresses_and_says_when_it_is_silent() {
    let lab = Lab::new();
    let guest = lab.pvedeck("show 100 -o json").run().exits(0).json();
    assert_eq!(guest["agent"], "answering");
    assert!(guest["addresses"][0]["ip"].as_str().unwrap().starts_with("127."));
    assert_eq!(guest["boot_order"][0], "scsi0");
    assert_eq!(guest["config"]["scsi0"], lab.setting(100, "scsi0"));
    lab.pvedeck("show 104").run().exits(0).says("enabled, but nothing answers");
    lab.pvedeck("show 109").run().exits(0).says("Pending changes\n  memory from");
}

#[test]
fn a_guest_is_named_by_id_vmid_or_name_and_an_ambiguous_name_lists_the_candidates() {
    let lab = Lab::new();
    for vmid in [700, 701] {
        lab.sim.add_guest(GuestSpec::vm(vmid, "name: twin"));
    }
    let name = lab.setting(100, "name");
    for typed in ["100", "127.0.0.1/100", &name, &name.to_uppercase()] {
        assert_eq!(lab.pvedeck(&format!("show {typed} -o json")).run().exits(0).json()["vmid"], 100);
    }
    lab.pvedeck("start twin --yes").run().exits(2).says("127.0.0.1/700").says("127.0.0.1/701");
    lab.pvedeck("show twine").run().exits(2).says("Did you mean twin?");
    assert!(lab.writes().is_empty());
}

#[test]
fn text_from_the_cluster_stays_text() {
    let lab = Lab::new();
    let hostile = "\u{1b}]0;owned\u{7}\u{202e}";
    lab.sim.set_config(100, "name", hostile);
    let upid = lab.sim.add_task(TaskSpec::ended("qmstart", 100, hostile).log(hostile));
    for arguments in
        ["list guests", "list guests -o json", "list tasks", "show 100", "stop 100 --dry-run", &format!("log '{upid}'")]
    {
        lab.pvedeck(arguments)
            .run()
            .exits(0)
            .says("owned")
            .never_says("\u{1b}")
            .never_says("\u{7}")
            .never_says("\u{202e}");
    }
}

#[test]
fn a_log_is_printed_whole_and_followed_to_its_end() {
    let lab = Lab::new();
    let long: String = (1..=4500).map(|number| format!("line {number}\n")).collect();
    let upid = lab.sim.add_task(TaskSpec::running("vzdump", "").log(&long));
    assert_eq!(lab.pvedeck(&format!("log '{upid}'")).run().exits(0).says("still runs").stdout, long);
    lab.pvedeck(&format!("log '{upid}' --follow --timeout 1s")).run().exits(1).says("the task still runs");

    let upid = lab.sim.add_task(TaskSpec::running("vzdump", ""));
    let mut terminal = lab.pvedeck(&format!("log '{upid}' --follow")).on_terminal(80, 24);
    wait_until("the empty log is read", || {
        lab.sim.requests().last().is_some_and(|request| request.path.ends_with("/log"))
    });
    lab.sim.log_line(&upid, "first");
    terminal.wait_for("first");
    lab.sim.log_line(&upid, "second");
    lab.sim.end_task(&upid, "job errors");
    assert_eq!(terminal.exits(0).wait_for("TASK ERROR").screen().trim(), "first\nsecond\nTASK ERROR: job errors");
    lab.pvedeck("log nonsense").run().exits(2).says("is not a task id");
}

#[test]
fn a_restricted_token_sees_the_tasks_that_it_started() {
    let lab = Lab::new();
    let restricted = |arguments| lab.pvedeck(arguments).env("PVEDECK_TOKEN", lab.sim.restricted_token());
    restricted("start 101 --yes").run().exits(0);
    let tasks = restricted("list tasks -o json").run().exits(0).json();
    assert_eq!(tasks.as_array().unwrap().len(), 1);
    assert_eq!(json!([tasks[0]["kind"], tasks[0]["vmid"], tasks[0]["status"]]), json!(["qmstart", 101, "ok"]));
}

#[test]
fn the_demo_works_with_any_command_and_ignores_proxies() {
    let lab = Lab::new();
    let demo = |arguments| {
        lab.unconfigured(arguments).env("HTTPS_PROXY", "http://127.0.0.1:1").env("ALL_PROXY", "socks5://127.0.0.1:1")
    };
    assert_eq!(demo("--demo list guests -o json").run().exits(0).json()[0]["source"], "demo");
    demo("unlock 133 --demo --yes").run().exits(0);
    demo("unlock 133 --demo --yes --read-only").run().exits(4);
}

#[test]
fn a_slip_selects_nothing_and_exits_2() {
    let lab = Lab::new();
    let slips = [
        ("list guests tag: -o json", "'tag:' needs a value"),
        ("list guests '!status:runing'", "did you mean running?"),
        ("list guests '!node:pve9'", "there is no node 'pve9'"),
        ("list guests ''", "a term of the filter is empty"),
        ("list templates status:stopped ' '", "a term of the filter is empty"),
        ("list nodes '!tag:prod'", "not a filter key for nodes"),
        ("eject 135 --drive '' --yes", "it is empty"),
        ("revert 100 , --yes", "one of its items is empty"),
        ("drain pve1 --to pve2, --yes", "one of its items is empty"),
        ("distribute 9002 --storage local-lvm --nodes '' --yes", "it is empty"),
        ("doctor '' --fix --yes", "there is no guest ''"),
    ];
    for (line, cause) in slips {
        assert_eq!(lab.pvedeck(line).run().exits(2).says(cause).stdout, "", "{line}");
    }
    assert!(lab.writes().is_empty());
}
