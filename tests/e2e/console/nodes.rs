use super::{open, open_on};
use crate::support::Lab;

#[test]
fn a_guest_is_migrated_to_a_node_that_is_picked() {
    let lab = Lab::new();
    lab.sim.set_storage_usage("pve2", "local-lvm", 1.0);
    let mut console = open_on(lab.pvedeck(""), 104);
    console.keys(":migrate\r").wait_for("local-lvm on pve2 is full").wait_for("of memory free").keys("\x1b[B\r\r");
    console.wait_for("Move it live to pve3").keys("y").wait_for("✓ Done");
    assert_eq!(lab.guest(104).node, "pve3");
}

#[test]
fn a_node_is_drained_and_its_guests_are_moved_back() {
    let lab = Lab::with(|options| options.guests = 5);
    let mut console = open(lab.pvedeck(""));
    console.keys("3a").wait_for("Move guests back").keys("\r").wait_for("running-only").keys("\r");
    console
        .wait_for("run on 3 guests")
        .wait_for("leaving")
        .wait_for("refused: the snapshots")
        .keys("y")
        .wait_for("3 done");
    assert!([101, 102, 104].iter().all(|vmid| lab.guest(*vmid).node != "pve1"));
    console.keys("\r").wait_until_gone("3 done").keys(":undrain\r").wait_for("review plan").keys("\r");
    console.wait_for("run on 3 guests").keys("y").wait_for("3 done");
    assert!([101, 102, 104].iter().all(|vmid| lab.guest(*vmid).node == "pve1"));
}
