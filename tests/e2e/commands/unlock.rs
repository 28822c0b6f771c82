use pvedeck::sim::{self, GuestSpec, TaskSpec};

use super::servers::with_stand_in;
use crate::support::{Lab, wait_until};

#[test]
fn a_dead_create_is_unlocked_and_its_leftovers_are_named() {
    let lab = Lab::new();
    let ran = lab.with_root("unlock 131 --yes").run().exits(0);
    ran.says("it has no disk").says("Left behind: local-lvm:vm-131-disk-0");
    assert_eq!(lab.setting(sim::VM_HUSK, "lock"), "");
    assert!(lab.has_volume("local-lvm:vm-131-disk-0") && lab.writes()[0].param("digest").is_some());
    lab.with_root("unlock 131").run().exits(0).says("not locked");
}

#[test]
fn roots_password_is_asked_for_and_kept_nowhere() {
    let lab = Lab::new();
    let asked = || {
        let mut terminal = lab.pvedeck("unlock 133").on_terminal(160, 40);
        terminal.wait_for("Run this plan?").keys("y\r").wait_for("Password for root@pam");
        terminal
    };
    asked().secret("").exits(4).wait_for("qm unlock 133");
    asked().secret("wrong").exits(3).wait_for("Check the password");
    assert_eq!(lab.setting(133, "lock"), "backup");
    let screen = asked().secret(&lab.sim.root_password()).exits(0).wait_for("partial archive").screen();
    assert!(!screen.contains(&lab.sim.root_password()) && !lab.home.path().join(".config").exists());
    assert_eq!(lab.setting(133, "lock"), "");
}

#[test]
fn roots_own_ticket_is_enough_but_roots_token_is_not() {
    let lab = Lab::new();
    let run = || lab.pvedeck("unlock 133 --yes");
    run().env("PVEDECK_TOKEN", lab.sim.root_token()).run().exits(4).says("run this on pve1:").says("qm unlock 133");
    assert_eq!(lab.writes(), []);
    let root = run().without("PVEDECK_TOKEN").env("PVEDECK_USER", "root");
    root.env("PVEDECK_PASSWORD", lab.sim.root_password()).run().exits(0).says("with this login");
}

#[test]
fn ssh_unlocks_vms_and_containers() {
    let lab = Lab::new();
    lab.sim.set_config(202, "lock", "backup");
    lab.save_profile("ssh_user = 'ops'\nssh_hosts = { pve1 = '127.0.0.1', pve2 = 'localhost' }");
    for (vmid, host, command) in
        [(133, "127.0.0.1", "sudo -n qm unlock 133"), (202, "localhost", "sudo -n pct unlock 202")]
    {
        let run = lab.unconfigured(&format!("unlock {vmid} --yes"));
        let (ran, arguments) = with_stand_in(&lab, "ssh", run, || lab.sim.remove_config(vmid, "lock"));
        ran.exits(0).says("over SSH as ops@");
        assert_eq!(arguments[arguments.len() - 5..], ["-l", "ops", "--", host, command]);
    }
    assert_eq!(lab.writes(), []);
}

#[test]
fn ssh_that_fails_or_does_nothing_is_no_success() {
    let lab = Lab::new();
    lab.save_profile("ssh_user = 'root'");
    lab.file("bin/ssh", "#!/bin/sh\necho 'Permission denied (publickey).' >&2; exit 255");
    lab.unconfigured("unlock 133 --yes").run().exits(1).says("Permission denied").says("qm unlock 133");
    lab.file("bin/ssh", "#!/bin/sh\n");
    lab.unconfigured("unlock 133 --yes").run().exits(1).says("still locked");
}

#[test]
fn a_container_without_ssh_gets_the_exact_command() {
    let lab = Lab::new();
    lab.sim.set_config(201, "lock", "backup");
    lab.with_root("unlock 201 --yes").run().exits(4).says("pct unlock 201");
    assert_eq!(lab.writes(), []);
}

#[test]
fn a_lock_that_a_task_may_own_is_refused_even_with_force() {
    let lab = Lab::new();
    lab.sim.add_guest(GuestSpec::vm(700, "name: copy").on("pve2"));
    let owners = [
        (101, TaskSpec::running("qmcreate", 101).locking(101, "create")),
        (100, TaskSpec::running("vzdump", "").locking(100, "backup")),
        (700, TaskSpec::running("qmclone", 9000).locking(700, "clone")),
    ];
    for (vmid, task) in owners {
        let upid = lab.sim.add_task(task);
        lab.with_root(&format!("unlock {vmid} --force --yes")).run().exits(4).says(&upid).says("of root@pam");
    }
    assert_eq!(lab.writes(), []);
}

#[test]
fn a_task_that_begins_while_the_user_decides_stops_the_unlock() {
    let lab = Lab::new();
    let mut terminal = lab.with_root("unlock 133").on_terminal(200, 40);
    terminal.wait_for("Run this plan?");
    lab.sim.add_task(TaskSpec::running("vzdump", ""));
    terminal.keys("y\r").exits(4).wait_for("may now belong to");
    assert_eq!(lab.writes(), []);
}

#[test]
fn hibernation_and_a_mount_are_not_faults() {
    let lab = Lab::new();
    lab.sim.set_config(201, "lock", "mounted");
    lab.with_root("unlock 108 --force --yes").run().exits(4).says("hibernated");
    lab.with_root("unlock 201 --force --yes").run().exits(4).says("pct unmount");
    assert_eq!(lab.writes(), []);
}

#[test]
fn where_tasks_cannot_be_seen_it_takes_force() {
    let lab = Lab::new();
    let restricted = |arguments| lab.with_root(arguments).env("PVEDECK_TOKEN", lab.sim.restricted_token()).run();
    restricted("unlock 133 --yes").exits(4).says("Sys.Audit").says("pvedeck unlock 133 --force");
    restricted("unlock 133 --force --yes").exits(0).says("a task may still own the lock");
    assert_eq!(lab.setting(133, "lock"), "");
}

#[test]
fn pending_changes_that_the_api_would_apply_are_warned_of() {
    let lab = Lab::new();
    lab.sim.set_config(101, "lock", "backup");
    lab.sim.set_pending(101, "cores", Some("6"));
    lab.with_root("unlock 101 --dry-run").run().exits(0).says("also applies its pending changes: cores");
    lab.save_profile("ssh_user = 'root'");
    lab.unconfigured("unlock 101 --dry-run").run().exits(0).never_says("pending");
}

#[test]
fn ctrl_c_at_the_password_prompt_changes_nothing() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("unlock 133 --yes").on_terminal(160, 40);
    terminal.wait_for("Password for root@pam").secret("\x03").exits(4);
    assert_eq!(lab.writes(), []);
}

#[test]
fn roots_password_is_asked_for_each_guest_of_a_bulk_unlock() {
    let lab = Lab::new();
    lab.sim.set_config(101, "lock", "backup");
    let mut terminal = lab.pvedeck("unlock 101 133 --yes").on_terminal(160, 60);
    for asked in 1..=2 {
        wait_until("it asks", || terminal.screen().matches("Password for root@pam").count() == asked);
        terminal.secret(&lab.sim.root_password());
    }
    terminal.exits(0);
    assert_eq!([lab.setting(101, "lock"), lab.setting(133, "lock")], ["", ""]);
}

#[test]
fn a_live_migration_is_named_rather_than_the_start_on_its_target() {
    let lab = Lab::new();
    let migration = TaskSpec::running("qmigrate", 100).ago(std::time::Duration::from_secs(90));
    lab.sim.add_task(migration.locking(100, "migrate"));
    lab.sim.add_task(TaskSpec::running("qmstart", 100).on("pve2"));
    lab.with_root("unlock 100 --force --yes").run().exits(4).says("Migrate 100");
}
