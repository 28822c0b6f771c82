use std::time::Duration;

use pvedeck::sim::{Fault, GuestSpec, HaRule, StorageKind, Version};

use crate::support::{Lab, wait_until};

#[test]
fn a_running_vm_moves_live_with_its_disk_and_a_stopped_one_offline() {
    let lab = Lab::new();
    let ran = lab.pvedeck("migrate wiki 101 --to PVE2 --yes").run().exits(0);
    ran.says("Move it live to pve2")
        .says("Move it offline to pve2")
        .says("Copies local-lvm:vm-104-disk-0")
        .says("100%");
    let state = |vmid| (lab.guest(vmid).node, lab.guest(vmid).status, lab.setting(vmid, "lock"));
    assert_eq!([104, 101].map(state), ["running", "stopped"].map(|status| ("pve2".into(), status, String::new())));
    lab.pvedeck("migrate 134 --to pve2 --yes").run().exits(0).says("100%").never_says(") copied");
    lab.pvedeck("migrate 101 --to pve2").run().exits(0).says("nothing to do");
    lab.pvedeck("migrate 101 --to pve9").run().exits(2).says("the nodes are: pve1, pve2, pve3");
}

#[test]
fn a_running_container_moves_only_with_a_restart() {
    let lab = Lab::new();
    lab.pvedeck("migrate 200 --to pve2 --yes").run().exits(4).says("pvedeck migrate 200 --to pve2 --restart");
    lab.pvedeck("migrate 200 --to pve2 --restart --yes").run().exits(0).says("cuts power");
    assert_eq!((&*lab.guest(200).node, lab.guest(200).status), ("pve2", "running"));
}

#[test]
fn disks_go_to_the_storage_that_is_named() {
    let lab = Lab::new();
    lab.sim.add_storage("scratch", StorageKind::LvmThin, "images", false, &["pve1"]);
    lab.sim
        .add_guest(GuestSpec::vm(300, "scsi0: scratch:vm-300-disk-0,size=1G\nscsi1: local-zfs:vm-300-disk-1,size=1G"));
    let migrate = |more: &str| lab.pvedeck(&format!("migrate 300 --to pve2 --yes {more}")).run();
    migrate("").exits(4).says("pve2 has no storage 'scratch'");
    migrate("--storage local-lvm").exits(4).says("cannot be sent from zfspool to local-lvm");
    migrate("--storage scrach:local-lvm").exits(4).says("no storage 'scrach' to map from");
    migrate("--storage a:b:c").exits(2).says("neither a storage nor a pair");
    assert!(lab.writes().is_empty());
    migrate("--storage 'scratch:local-lvm' --limit 2M").exits(0);
    assert!(lab.setting(300, "scsi0").starts_with("local-lvm:") && lab.setting(300, "scsi1").starts_with("local-zfs:"));
    assert_eq!(lab.writes()[0].param("bwlimit"), Some("2048"));

    lab.pvedeck("migrate 104 --to pve3 --storage local-zfs --yes").run().exits(0);
    assert!(lab.setting(104, "scsi0").starts_with("local-zfs:"));
    lab.pvedeck("migrate 102 --to pve3 --storage local-zfs --dry-run").run().exits(0).says("stays where it is");
}

#[test]
fn what_the_server_would_find_too_late_is_named_beforehand() {
    let lab = Lab::new();
    lab.sim.set_config(101, "usb0", "host=1234:5678");
    lab.sim.set_config(201, "mp0", "/srv/media,mp=/media");
    lab.sim.set_config(104, "net1", "virtio=BC:24:11:00:00:09,bridge=vmbr1");
    lab.sim.edit_node("pve2", |node| node.bridges.truncate(1));
    lab.sim.add_snapshot(105, "before", Duration::from_secs(60), None);
    lab.sim.add_guest(GuestSpec::vm(300, "scsi0: local-zfs:base-300-disk-0,size=1G\ntemplate: 1"));
    lab.sim.add_guest(GuestSpec::vm(301, "scsi0: local-zfs:base-300-disk-0/vm-301-disk-0,size=1G"));
    for (order, why) in [
        ("135 --to pve2", "pvedeck eject 135 --drive ide2"),
        ("101 --to pve2", "usb0 ties it to pve1"),
        ("201 --to pve2", "/srv/media is only on pve1"),
        ("104 --to pve2", "net1 is on vmbr1, which pve2 does not have"),
        ("100 --to pve2", "cannot be sent; delete them first"),
        ("105 --to pve2", "it can move only while it is off"),
        ("300 --to pve2", "in use by linked clones"),
        ("301 --to pve2", "is a linked clone of base-300-disk-0"),
        ("120 --to pve1", "replicated to pve3"),
        ("131 --to pve2", "it is locked (create)"),
        ("108 --to pve2", "hibernated"),
    ] {
        lab.pvedeck(&format!("migrate {order} --yes")).run().exits(4).says(why);
    }
    lab.pvedeck("migrate 102 --to pve2 --yes").env("PVEDECK_TOKEN", lab.sim.auditor_token()).run().says("VM.Migrate");
    lab.sim.set_storage_usage("pve2", "local-lvm", 1.0);
    lab.pvedeck("migrate 134 --to pve2 --yes").run().exits(4).says("local-lvm on pve2 is full");
    lab.sim.inject(Fault::DeadNode("pve3".into()));
    lab.sim.advance(Duration::from_secs(10));
    lab.pvedeck("migrate 102 --to pve3 --yes").run().exits(4).says("pve3 is offline");
    assert!(lab.writes().is_empty());
}

#[test]
fn a_failure_is_told_and_a_lost_reply_is_looked_up() {
    let lab = Lab::new();
    lab.sim.inject(Fault::TaskFails("qmigrate".into()));
    lab.pvedeck("migrate 104 --to pve2 --yes").run().exits(1).says("Input/output error");
    assert_eq!((&*lab.guest(104).node, lab.guest(104).status), ("pve1", "running"));
    lab.sim.inject(Fault::LostReply("/migrate".into()));
    lab.pvedeck("migrate 104 --to pve2 --yes").run().exits(0);
    assert_eq!((&*lab.guest(104).node, lab.writes().len()), ("pve2", 2));
}

#[test]
fn a_copy_to_a_node_that_died_says_that_it_has_stalled_and_can_be_cancelled() {
    let lab = Lab::with(|options| options.speed = 0.001);
    let mut terminal = lab.pvedeck("migrate 104 --to pve2 --yes").on_terminal(160, 50);
    wait_until("the task runs", || lab.setting(104, "lock") == "migrate");
    lab.sim.advance(Duration::from_secs(1));
    lab.sim.inject(Fault::DeadNode("pve2".into()));
    lab.sim.advance(Duration::from_secs(10));
    terminal.wait_for("stalled: pve2 is offline").keys("\x03");
    wait_until("the task is stopped", || lab.writes().len() == 2);
    lab.sim.advance(Duration::from_secs(2));
    terminal.exits(1);
    assert_eq!((&*lab.guest(104).node, &*lab.setting(104, "lock")), ("pve1", ""));
}

#[test]
fn under_ha_the_real_task_is_followed_and_node_rules_hold() {
    for version in [Version::V9, "8.4".parse().unwrap()] {
        let lab = Lab::with(|options| options.version = version);
        let rule = |nodes: &str, strict| {
            lab.sim.edit_cluster(|it| it.ha_rules = vec![HaRule::Nodes { guest: 106, nodes: nodes.into(), strict }]);
        };
        rule("pve2,pve3", true);
        lab.pvedeck("migrate 106 --to pve1 --yes").run().exits(4).says("allows 106 only on pve2, pve3");
        rule("pve2:2,pve1:1", false);
        lab.pvedeck("migrate 106 --to pve1 --yes").run().exits(4).says("HA would at once move 106 to pve2");
        rule("pve2,pve1", true);
        lab.pvedeck("migrate 106 --to pve1 --yes").run().exits(0).says("Requesting HA").says("finished successfully");
        assert_eq!(lab.guest(106).node, "pve1");
    }
}

#[test]
fn guests_that_ha_keeps_apart_or_together_stay_so() {
    let lab = Lab::with(|options| options.version = Version::V9);
    lab.pvedeck("migrate 106 --to pve3 --yes").run().exits(4).says("keeps 106 apart from 111 db-02");
    lab.sim.set_ha(110, Some("started"));
    lab.sim.edit_cluster(|cluster| cluster.ha_rules.push(HaRule::Together(vec![106, 110])));
    lab.pvedeck("migrate 110 --to pve3 --yes").run().exits(4).says("keeps 106 apart");
    lab.pvedeck("migrate 110 --to pve1 --yes").run().exits(0).says("moves 106 db-01 along with it");
    assert_eq!([106, 110].map(|vmid| lab.guest(vmid).node), ["pve1", "pve1"]);
}
