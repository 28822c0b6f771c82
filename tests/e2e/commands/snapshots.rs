use std::time::Duration;

use pvedeck::sim::{Fault, GuestSpec};

use crate::support::Lab;

#[test]
fn vms_and_containers_are_snapshotted_rolled_back_and_cleaned() {
    let lab = Lab::new();
    for vmid in [104, 200] {
        let run = |command: &str| lab.pvedeck(&format!("snapshot {command} --yes")).run().exits(0);
        run(&format!("create {vmid} clean --description 'café; a=b'"));
        lab.sim.set_config(vmid, "cores", "7");
        run(&format!("create {vmid}")).says("The snapshot is snap-20");
        run(&format!("rollback {vmid} clean"))
            .says("Everything written to its disks since clean")
            .says("cuts its power")
            .says("go back too: cores.")
            .says("stays off");
        assert_eq!(lab.guest(vmid).status, "stopped");
        assert_ne!(lab.setting(vmid, "cores"), "7");
        run(&format!("create {vmid} upgraded"));
        run(&format!("list {vmid}")).says("├ snap-20").says("└ upgraded").says("café; a=b");
        let rows = run(&format!("list {vmid} -o json")).json();
        assert_eq!((&rows[2]["name"], &rows[2]["parent"]), (&"upgraded".into(), &"clean".into()));
        run(&format!("rollback {vmid} upgraded --start"));
        assert_eq!(lab.guest(vmid).status, "running");
        run(&format!("delete {vmid} clean")).says("are not affected");
        assert_eq!(lab.guest(vmid).snapshots[1..], ["upgraded"]);
    }
}

#[test]
fn a_snapshot_with_memory_leaves_the_vm_running() {
    let lab = Lab::new();
    lab.pvedeck("snapshot create 104 live --memory --yes").run().exits(0);
    lab.sim.set_pending(104, "cores", Some("4"));
    lab.pvedeck("snapshot rollback 104 live --yes").run().exits(0).says("runs on").says("dropped: cores");
    assert_eq!((lab.guest(104).status, lab.guest(104).pending.len()), ("running", 0));
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let lab = Lab::new();
    lab.sim.add_guest(GuestSpec::vm(300, "scsi0: nas:300/vm-300-disk-0.raw,size=1G"));
    lab.sim.add_snapshot(101, "half", Duration::from_secs(60), Some("prepare"));
    lab.sim.add_snapshot(9001, "old", Duration::from_secs(60), None);
    for (command, code, why) in [
        ("create 100 upgraded", 4, "already has a snapshot"),
        ("create 100 'a b'", 2, "may hold only"),
        ("create 100 1st", 2, "begin with a letter"),
        ("create 100 current", 2, "Proxmox reserves"),
        ("create 300 one", 4, "scsi0 is not qcow2"),
        ("create 9000 one", 4, "template"),
        ("create 133 one", 4, "locked (backup)"),
        ("create 200 one --memory", 4, "container's memory"),
        ("rollback 100 nope", 4, "it has before-upgrade, upgraded"),
        ("rollback 100", 2, "<NAME>"),
        ("rollback 101 half", 4, "unfinished"),
        ("rollback 203 before-upgrade", 4, "must be deleted first: upgraded"),
        ("delete 104 nope", 4, "it has none"),
        ("delete 9001 old", 4, "leave it locked"),
    ] {
        lab.pvedeck(&format!("snapshot {command} --yes")).run().exits(code).says(why);
    }
    let auditor = lab.pvedeck("snapshot delete 100 upgraded --yes").env("PVEDECK_TOKEN", lab.sim.auditor_token());
    auditor.run().exits(4).says("lacks VM.Snapshot");
    assert!(lab.writes().is_empty());
}

#[test]
fn a_rollback_is_typed_out_and_spares_a_change_made_meanwhile() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("snapshot rollback 100 upgraded").on_terminal(160, 40);
    terminal.wait_for("Type its name or ID");
    lab.sim.set_config(100, "cores", "3");
    terminal.keys("100\r").wait_for("has changed since").exits(4);
    assert!(lab.writes().is_empty());
}

#[test]
fn a_rollback_whose_reply_is_lost_is_not_called_done() {
    let lab = Lab::new();
    lab.sim.inject(Fault::LostReply("rollback".into()));
    lab.pvedeck("snapshot rollback 100 upgraded --yes --timeout 1s").run().exits(1).says("not sent again");
    assert_eq!(lab.writes().len(), 1);
}
