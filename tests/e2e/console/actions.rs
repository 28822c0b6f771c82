use pvedeck::sim::{Fault, TaskSpec};

use super::{ESC, open, open_on};
use crate::support::Lab;

#[test]
fn unlock_asks_for_roots_password_and_does_not_show_it() {
    let lab = Lab::new();
    let mut console = open_on(lab.pvedeck(""), 131);
    console.wait_for("lock: create").keys("u").wait_for("y run").keys("y").wait_for("Password for root@pam");
    console.keys(&lab.sim.root_password()).wait_for(&"•".repeat(lab.sim.root_password().len()));
    assert!(!console.screen().contains(&lab.sim.root_password()));
    console.keys("\r").wait_for("✓ Done");
    assert_eq!(lab.setting(131, "lock"), "");
    console.keys("\r").wait_for("○ stopped");
}

#[test]
fn unlock_is_refused_while_a_task_owns_the_lock() {
    let lab = Lab::new();
    lab.sim.add_task(TaskSpec::running("vzdump", 101).locking(101, "backup"));
    let mut console = open_on(lab.with_root(""), 101);
    console.wait_for("lock: backup").keys("u").wait_for("may belong to").wait_for("Refused: 1 check failed");
    console.keys("y\rqq").exits(0);
    assert_eq!((lab.setting(101, "lock").as_str(), lab.writes().len()), ("backup", 0));
}

#[test]
fn a_disk_is_imported_once_a_refused_storage_is_corrected() {
    let lab = Lab::new();
    let mut console = open_on(lab.pvedeck(""), 101);
    console.keys("i").wait_for("local:import/cloud.qcow2").keys("qcow2\x1b[B\rlocal\r");
    console.wait_for("Refused: 1 check failed").wait_for("does not accept").keys("y");
    console.keys(ESC).wait_for("review plan");
    assert!(lab.writes().is_empty());
    console.keys("\x1b[200~-lvm\x1b[201~\r").wait_for("y run").keys("y").wait_for("✓ Done");
    assert!(lab.setting(101, "scsi1").starts_with("local-lvm:vm-101-disk-1"));
}

#[test]
fn converting_to_a_template_takes_more_than_enter() {
    let lab = Lab::new();
    let mut console = open_on(lab.pvedeck(""), 101);
    console.keys("a").wait_for("Convert to template").keys("t").wait_for("cannot be undone");
    console.keys("\r").wait_for("Only y runs a plan");
    assert!(lab.writes().is_empty());
    console.keys("y").wait_for("✓ Done");
    assert!(lab.setting(101, "scsi0").starts_with("local-lvm:base-101-disk-0"));
}

#[test]
fn a_guest_with_snapshots_is_not_converted() {
    let lab = Lab::new();
    lab.sim.add_snapshot(101, "before-upgrade", std::time::Duration::from_secs(600), None);
    let mut console = open_on(lab.pvedeck(""), 101);
    console.keys("t").wait_for("it has snapshots").wait_for("Refused").keys("yqq").exits(0);
    assert!(lab.writes().is_empty());
}

#[test]
fn a_reboot_through_the_agent_ends_when_the_guest_is_back() {
    let lab = Lab::new();
    let before = lab.guest(100).pid;
    open_on(lab.pvedeck(""), 100).keys("r").wait_for("through its agent").keys("y").wait_for("✓ Done");
    assert!(lab.guest(100).pid != before && lab.guest(100).agent_answers);
}

#[test]
fn a_reboot_is_refused_without_quorum() {
    let lab = Lab::new();
    lab.sim.inject(Fault::NoQuorum);
    let mut console = open_on(lab.pvedeck(""), 100);
    console.wait_for("no quorum").keys("r").wait_for("Refused: 1 check failed").keys("yqq").exits(0);
    assert!(lab.writes().is_empty());
}

#[test]
fn marked_guests_are_shut_down_with_a_result_each() {
    let lab = Lab::new();
    let mut console = open(lab.pvedeck(""));
    console.keys("2     /wiki\r").wait_for("5 marked").wait_until_gone("web-02");
    console.keys("d").wait_for("run on 4 guests").wait_for("102 web-02").wait_for("skipped: not running");
    console.keys("y").wait_for("Took").wait_for("4 done, 1 skipped");
    assert_eq!(
        [100, 102, 103, 104, 105].map(|vmid| lab.guest(vmid).status),
        ["stopped", "stopped", "stopped", "stopped", "running"]
    );
}

#[test]
fn read_only_mode_is_shown_and_dims_every_action() {
    let lab = Lab::new();
    let mut console = open(lab.pvedeck("--read-only"));
    console.wait_for("read-only").keys("d").wait_for("read-only mode is on").keys("yq").exits(0);
    assert!(lab.writes().is_empty());
}

#[test]
fn a_dry_run_of_the_console_is_read_only() {
    let lab = Lab::new();
    open_on(lab.pvedeck("--dry-run"), 101).keys("s").wait_for("read-only mode is on");
    assert!(lab.writes().is_empty());
}
