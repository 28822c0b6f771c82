use pvedeck::sim::{Fault, GuestSpec, VolumeSpec};

use crate::support::Lab;

#[test]
fn a_healthy_template_gives_a_linked_clone_on_any_node() {
    let lab = Lab::new();
    lab.pvedeck("clone 9000 --name app --vmid 300 --node pve2 --yes").run().exits(0).says("A linked clone");
    assert!(lab.setting(300, "scsi0").contains("base-9000-disk-0.qcow2/300/"));
    assert_eq!((lab.guest(300).node, lab.setting(300, "name")), ("pve2".into(), "app".into()));
}

#[test]
fn a_full_clone_says_why_it_is_not_linked() {
    let lab = Lab::new();
    for (vmid, source, why) in [
        (300, "9002", "(LINSTOR) has no base images"),
        (301, "9001", "pvedeck template 9001"),
        (302, "101", "101 is not a template"),
        (303, "201", "201 is not a template"),
        (304, "9000 --storage local-lvm", "stays on its template's storage"),
    ] {
        lab.pvedeck(&format!("clone {source} --vmid {vmid} --yes")).run().exits(0).says("A full clone").says(why);
        assert!(!lab.guest(vmid).config.values().any(|value| value.contains("base-")));
    }
    assert_eq!(lab.setting(303, "hostname"), "sandbox-clone");
}

#[test]
fn what_cannot_work_is_refused_before_any_write() {
    let lab = Lab::new();
    for (arguments, why) in [
        ("9001 --linked", "pvedeck clone 9001 --full"),
        ("9000 --vmid 200", "taken by the container 200 dns-01"),
        ("101 --node pve2", "is on local storage"),
        ("101 --storage local", "does not accept `images` content"),
        ("200", "running container"),
        ("133", "it is locked (backup)"),
    ] {
        lab.pvedeck(&format!("clone {arguments} --yes")).run().exits(4).says(why);
    }
    lab.pvedeck("clone 9000 --name a_b --yes").run().exits(2).says("no host name");
    assert!(lab.writes().is_empty());
}

#[test]
fn a_vmid_that_is_taken_meanwhile_is_replaced_by_the_next() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("clone 9000 --name late").on_terminal(160, 40);
    terminal.wait_for("124 is the next free VMID");
    lab.sim.add_guest(GuestSpec::vm(124, "name: early"));
    terminal.wait_for("Run this plan?");
    terminal.keys("y\r");
    terminal.wait_for("so it is 125");
    assert_eq!([124, 125].map(|vmid| lab.setting(vmid, "name")), ["early", "late"]);
}

#[test]
fn a_killed_clone_is_taken_back_without_touching_older_volumes() {
    let lab = Lab::new();
    lab.sim.add_volume(VolumeSpec::new("local-lvm:vm-300-disk-0", 1 << 30));
    let volids = || lab.sim.volumes().into_iter().map(|volume| volume.volid).collect::<Vec<_>>();
    let before = volids();
    lab.sim.inject(Fault::TaskKilled("qmclone".into()));
    lab.with_root("clone 101 --vmid 300 --yes").run().exits(1).says("Took back the new guest 300");
    assert_eq!((lab.sim.guest(300), volids()), (None, before));
}

#[test]
fn a_lost_reply_is_looked_up_and_not_sent_again() {
    let lab = Lab::new();
    lab.sim.inject(Fault::LostReply("/clone".into()));
    lab.pvedeck("clone 9000 --name once --yes").run().exits(0);
    assert_eq!((lab.writes().len(), lab.setting(124, "name")), (1, "once".into()));
}
