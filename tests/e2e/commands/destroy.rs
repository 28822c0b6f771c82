use pvedeck::sim::{Fault, VolumeSpec};

use crate::support::Lab;

#[test]
fn it_names_what_goes_and_keeps_unreferenced_volumes() {
    let lab = Lab::new();
    lab.sim.add_volume(VolumeSpec::new("local-lvm:vm-101-disk-7", 1 << 30));
    let ran = lab.pvedeck("destroy 101 sandbox --yes").run().exits(0);
    ran.says("Deletes local-lvm:vm-101-disk-0").says("Keeps local-lvm:vm-101-disk-7").says("Deleted local-lvm:vm-201");
    assert_eq!((lab.sim.guest(101), lab.sim.guest(201)), (None, None));
    assert!(lab.has_volume("local-lvm:vm-101-disk-7") && !lab.has_volume("local-lvm:vm-101-disk-0"));
}

#[test]
fn guests_that_are_needed_are_refused() {
    let lab = Lab::new();
    lab.sim.set_config(134, "protection", "1");
    for (vmid, why) in [
        (100, "it is running"),
        (131, "it is locked (create)"),
        (108, "hibernated"),
        (134, "it is protected"),
        (9000, "in use by linked clones: 102 web-02, 132 worker-03"),
    ] {
        lab.pvedeck(&format!("destroy {vmid} --yes")).run().exits(4).says(why);
    }
    lab.sim.remove_config(9000, "template");
    lab.pvedeck("destroy 9000 --yes").run().exits(4).says("in use by linked clones");
    let narrow = lab.sim.add_token("narrow", &[("/vms/9000", "PVEVMAdmin"), ("/storage", "PVEDatastoreUser")]);
    lab.pvedeck("destroy 9000 --yes").env("PVEDECK_TOKEN", narrow).run().exits(4).says("cannot see whether linked");
    lab.sim.inject(Fault::NoQuorum);
    lab.pvedeck("destroy 101 --yes").run().exits(4).says("no quorum");
    assert!(lab.writes().is_empty());
}

#[test]
fn it_must_be_typed_out_and_stops_if_the_guest_changed_meanwhile() {
    let lab = Lab::new();
    let answer = |typed: &str, meanwhile: &dyn Fn(), end: &str| {
        let mut terminal = lab.pvedeck("destroy 101").on_terminal(160, 40);
        terminal.wait_for("Type its name or ID");
        meanwhile();
        terminal.keys(typed);
        terminal.wait_for(end);
        lab.sim.guest(101).is_some()
    };
    assert!(answer("y\r", &|| {}, "not confirmed"));
    assert!(answer("101\r", &|| lab.sim.set_config(101, "cores", "3"), "has changed since"));
    assert!(!answer("db-staging\r", &|| {}, "Deleted"));
}
