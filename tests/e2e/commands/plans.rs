//! What every action shares: consent, the first checks, bulk results, and what happens when a run goes wrong.

use std::time::Duration;

use pvedeck::sim::{Fault, TaskSpec};
use serde_json::json;

use crate::support::{Lab, wait_until};

const ACTIONS: [&str; 7] = [
    "start 101",
    "shutdown 100",
    "stop 100",
    "reboot 100",
    "unlock 133",
    "template 101",
    "import-disk 101 local:import/cloud.qcow2 --storage local-lvm",
];

#[test]
fn a_dry_run_prints_the_plan_and_changes_nothing() {
    let lab = Lab::new();
    for action in ACTIONS {
        let ran = lab.with_root(&format!("{action} --dry-run --yes")).run().exits(0);
        assert!(ran.stdout.contains("  1. ") && ran.stdout.contains("  qm "), "{}", ran.all());
    }
    assert_eq!(lab.pvedeck("start 101 --dry-run -o json").run().exits(0).json()[0]["outcome"], "planned");
    assert_eq!(lab.pvedeck("start 131 --dry-run -o json").run().exits(4).json()[0]["outcome"], "refused");
    assert_eq!(lab.writes(), []);
}

#[test]
fn read_only_refuses_every_action() {
    let lab = Lab::new();
    for action in ACTIONS {
        lab.with_root(&format!("{action} --read-only --yes")).run().exits(4).says("read-only");
    }
    lab.save_profile("read_only = true");
    lab.unconfigured("start 101 --yes").run().exits(4).says("read-only");
    assert_eq!(lab.writes(), []);
}

#[test]
fn nothing_runs_without_consent() {
    let lab = Lab::new();
    lab.pvedeck("start 101").run_with_input("y\n").exits(4).says("give --yes");
    lab.pvedeck("stop 100").on_terminal(120, 40).wait_for("Run this plan? [y/N]").keys("\r").exits(4);
    assert_eq!(lab.writes(), []);
    lab.pvedeck("stop 100").on_terminal(120, 40).wait_for("Run this plan? [y/N]").keys("Y\r").exits(0);
    assert_eq!(lab.guest(100).status, "stopped");
}

#[test]
fn a_missing_privilege_is_named_with_the_command_that_grants_it() {
    let lab = Lab::new();
    let auditor = lab.pvedeck("start 101 --yes").env("PVEDECK_TOKEN", lab.sim.auditor_token()).run();
    auditor.exits(4).says("lacks VM.PowerMgmt on /vms/101").says("pveum acl modify /vms/101");
    assert_eq!(lab.writes(), []);
}

#[test]
fn without_quorum_only_shutdown_and_stop_run() {
    let lab = Lab::new();
    lab.sim.inject(Fault::NoQuorum);
    lab.sim.advance(Duration::from_secs(20));
    for action in ACTIONS.iter().filter(|action| !["shutdown 100", "stop 100"].contains(action)) {
        lab.with_root(&format!("{action} --yes")).run().exits(4).says("no quorum");
    }
    assert_eq!(lab.writes(), []);
    lab.pvedeck("shutdown 100 --yes").run().exits(0).says("nothing can be started again");
    lab.pvedeck("stop 102 --yes").run().exits(0);
    assert_eq!([lab.guest(100).status, lab.guest(102).status], ["stopped"; 2]);
}

#[test]
fn a_guest_on_a_dead_node_is_refused() {
    let lab = Lab::new();
    lab.sim.inject(Fault::DeadNode("pve2".into()));
    lab.sim.advance(Duration::from_secs(20));
    for verb in ["start", "shutdown", "stop", "reboot", "unlock", "template"] {
        lab.with_root(&format!("{verb} 107 --yes")).run().exits(4).says("its node pve2 is offline");
    }
    assert_eq!(lab.writes(), []);
}

#[test]
fn a_managed_guest_is_warned_of_by_the_tags_in_the_config() {
    let lab = Lab::new();
    lab.pvedeck("stop 107 --dry-run").run().exits(0).says("'terraform' says that another tool manages it");
    lab.file(".config/pvedeck/config.toml", "managed_tags = ['WEB']");
    lab.pvedeck("stop 107 --dry-run").run().exits(0).never_says("another tool");
    lab.pvedeck("stop 100 --dry-run").run().exits(0).says("'web' says that another tool manages it");
}

#[test]
fn a_bulk_action_has_a_result_for_each_guest() {
    let lab = Lab::new();
    let ran = lab.pvedeck("start 101 db-staging 131 135 201 --yes -o json").run().exits(1).json();
    let results: Vec<_> = ran.as_array().unwrap().iter().map(|row| json!([row["vmid"], row["outcome"]])).collect();
    assert_eq!(json!(results), json!([[101, "done"], [131, "refused"], [135, "failed"], [201, "done"]]));
    assert!(ran[2]["error"].as_str().unwrap().contains("ubuntu-22.04.iso"), "{ran}");
    lab.pvedeck("stop 101 201 --yes").run().exits(0);
}

#[test]
fn a_bulk_action_counts_as_refused_only_if_nothing_changed() {
    let lab = Lab::new();
    lab.pvedeck("start 100 131 9000 --yes").run().exits(4);
    lab.pvedeck("start 101 99999 --yes").run().exits(2).says("99999");
    assert_eq!(lab.writes(), []);
    lab.pvedeck("start 101 131 --yes").run().exits(1);
}

#[test]
fn past_the_timeout_the_task_is_left_running() {
    let lab = Lab::new();
    let ran = lab.pvedeck("shutdown 105 --grace 10h --timeout 1s --yes -o json").run().exits(1);
    assert_eq!(ran.says("the task still runs").json()[0]["outcome"], "running");
    assert_eq!((lab.writes().len(), lab.sim.tasks().pop().unwrap().exit), (1, None));
}

#[test]
fn ctrl_c_stops_waiting_for_a_shutdown_and_leaves_it_running() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("shutdown 105 --grace 10h --yes").on_terminal(200, 40);
    wait_until("the task is followed", || lab.sim.requests().iter().any(|request| request.path.ends_with("/log")));
    terminal.keys("\x03").exits(1).wait_for("the task still runs");
    assert_eq!((lab.writes().len(), lab.guest(105).status), (1, "running"));
}

#[test]
fn a_write_whose_reply_is_lost_is_looked_up_and_never_sent_again() {
    for (action, path) in [(0, "status/start"), (3, "status/reboot"), (4, "/config"), (5, "/template"), (6, "/config")]
    {
        let lab = Lab::new();
        lab.sim.inject(Fault::LostReply(path.into()));
        lab.with_root(&format!("{} --yes", ACTIONS[action])).run().exits(0);
        assert_eq!((lab.writes().len(), lab.sim.faults()), (1, Vec::new()), "{}", ACTIONS[action]);
    }
}

#[test]
fn a_lost_reply_that_nothing_settles_is_called_unknown() {
    let lab = Lab::new();
    lab.sim.inject(Fault::LostReply("status/shutdown".into()));
    let ran = lab.pvedeck("shutdown 105 --timeout 1s --yes").run();
    ran.exits(1).says("outcome unknown").says("it closed the connection").says("was not sent again");
    assert_eq!(lab.writes().len(), 1);
}

#[test]
fn a_task_that_ends_with_warnings_has_succeeded() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("shutdown 105 --grace 10h --yes").on_terminal(200, 40);
    wait_until("the task is followed", || lab.sim.requests().iter().any(|request| request.path.ends_with("/log")));
    let task = lab.sim.tasks().pop().unwrap().upid;
    lab.sim.log_line(&task, "WARN: the clock is off");
    lab.sim.set_status(105, "stopped");
    if lab.sim.tasks().pop().unwrap().exit.is_none() {
        lab.sim.end_task(&task, "WARNINGS: 1");
    }
    terminal.exits(0).wait_for("done\n  WARN: the clock is off");
}

#[test]
fn a_running_task_can_be_stopped_by_its_owner_or_an_administrator() {
    let lab = Lab::new();
    let command = format!("stop-task '{}' --yes", lab.sim.add_task(TaskSpec::running("vzdump", 100)));
    lab.pvedeck(&command).env("PVEDECK_TOKEN", lab.sim.auditor_token()).run().exits(4).says("Sys.Modify");
    lab.pvedeck(&command).run().exits(0).says("The task ended");
    lab.pvedeck(&command).run().exits(0).says("already ended");
    assert_eq!(lab.writes().iter().map(|write| &write.method).collect::<Vec<_>>(), ["DELETE"]);
}

#[test]
fn an_answer_that_is_typed_before_the_question_is_discarded() {
    let lab = Lab::new();
    // The secret's command holds the program back until the answer is waiting in the terminal.
    lab.save_profile("");
    let config = std::fs::read_to_string(lab.home.path().join(".config/pvedeck/config.toml")).unwrap();
    lab.file(".config/pvedeck/config.toml", config.replace("secret_file = 'secret'", "secret_command = 'gate'"));
    lab.file("bin/gate", "#!/bin/sh\necho waiting >&2; read -r _; cat .config/pvedeck/secret");
    for (line, early, question) in [("start 101", "y", "[y/N]"), ("destroy 101", "101", "to go on:")] {
        let mut terminal = lab.unconfigured(line).on_terminal(120, 40);
        terminal.wait_for("waiting").keys(&format!("\r{early}\r")).wait_for(question).keys("n\r");
        terminal.exits(4).wait_for("not confirmed");
    }
    assert!(lab.writes().is_empty());
}
