use pvedeck::sim::{Fault, TaskSpec};

use super::{open, open_on};
use crate::support::{Lab, wait_until};

#[test]
fn a_task_log_is_followed_and_its_task_can_be_stopped() {
    let lab = Lab::new();
    let upid = lab.sim.add_task(TaskSpec::running("vzdump", 102).log("INFO: starting the backup"));
    let mut console = open(lab.pvedeck(""));
    console.keys("5/status:running\r").wait_for("Tasks 1 of").keys("\r").wait_for("INFO: starting the backup");
    lab.sim.log_line(&upid, "transferred 1.0 GiB of 4.0 GiB (25.00%)");
    console.wait_for("·  25%").keys("x").wait_for("y run").keys("y").wait_for("✓ Done");
    wait_until("the task has ended", || lab.sim.tasks().iter().any(|task| task.upid == upid && task.exit.is_some()));
    console.keys("\r").wait_for("TASK ERROR");
}

#[test]
fn a_guest_shows_its_details_and_with_more_room_its_charts() {
    let lab = Lab::new();
    let mut console = open_on(lab.pvedeck(""), 100);
    console.keys("\r").wait_for("local-lvm:vm-100-disk-0").wait_for("on eth0");
    console.resize(170, 45).wait_for("[hour]").wait_for("write").keys("]]]]").wait_for("[year]").wait_for("write");
}

#[test]
fn a_dead_node_shows_while_the_console_runs() {
    let lab = Lab::new();
    let mut console = open_on(lab.pvedeck(""), 103);
    console.wait_for("● running");
    lab.sim.inject(Fault::DeadNode("pve3".into()));
    console.wait_for("? unknown").wait_for("2/3 nodes");
}

#[test]
fn the_last_data_stays_with_its_age_when_the_cluster_is_lost() {
    let lab = Lab::new();
    let mut console = open(lab.pvedeck(""));
    drop(lab.sim);
    console.wait_for("s old").wait_for("Trying again").wait_for("web-01").keys("q").exits(0);
}

#[test]
fn one_view_shows_which_node_has_which_template() {
    let lab = Lab::new();
    lab.pvedeck("distribute 9002 --storage local-zfs --nodes pve2 --yes").run().exits(0);
    let mut console = open(lab.pvedeck(""));
    console.keys(":templates\r").wait_for("NO LINKED CLONES ON").wait_for("✓ current");
    let screen = console.screen();
    let row = |word: &str| screen.lines().find(|line| line.contains(word)).unwrap().to_owned();
    assert!(row("current").contains("pve2") && row("linstor").contains("pve1, pve3"), "{screen}");
    assert!(!row(" nas ").contains("pve2"), "{screen}");
    console.keys("\r").wait_for("Copy to every node");
}

#[test]
fn the_first_screen_of_a_large_cluster_does_not_wait_for_every_privilege() {
    let lab = Lab::with(|options| options.guests = 500);
    let whole_reads = || {
        let requests = lab.sim.requests();
        requests.iter().filter(|it| it.path.ends_with("/access/permissions") && it.param("path").is_none()).count()
    };
    lab.pvedeck("list guests").run().exits(0);
    assert_eq!(whole_reads(), 0);
    let _console = open(lab.pvedeck(""));
    wait_until("a later refresh reads them", || whole_reads() == 1);
}
