use std::time::Duration;

use pvedeck::sim::{self, Fault, GuestSpec};

use crate::support::Lab;

#[test]
fn a_stopped_vm_is_converted_and_each_disk_verified() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("template 101").on_terminal(160, 40);
    terminal.wait_for("cannot be undone").wait_for("[y/N]").keys("y\r").exits(0);
    terminal.wait_for("scsi0 is a base image").wait_for("Linked clones are possible");
    assert!(lab.setting(101, "scsi0").starts_with("local-lvm:base-101-disk-0") && lab.setting(101, "template") == "1");
    lab.pvedeck("template 101").run().exits(0).says("already a template");
}

#[test]
fn a_container_is_converted() {
    let lab = Lab::new();
    lab.pvedeck("template 201 --yes").run().exits(0);
    assert!(lab.setting(sim::CT_STOPPED, "rootfs").contains("base"));
}

#[test]
fn a_running_locked_or_snapshotted_vm_is_refused() {
    let lab = Lab::new();
    lab.sim.add_snapshot(101, "friday", Duration::from_secs(60), None);
    lab.pvedeck("template 104")
        .on_terminal(120, 40)
        .exits(4)
        .wait_for("it is running")
        .wait_for("pvedeck shutdown 104");
    lab.pvedeck("template 101 --yes").run().exits(4).says("has snapshots").says("friday");
    lab.pvedeck("template 131 --yes").run().exits(4).says("locked (create)");
    assert_eq!(lab.writes(), []);
}

#[test]
fn a_vm_that_is_only_flagged_is_repaired_disk_by_disk() {
    let lab = Lab::new();
    let disks = "scsi0: local-zfs:base-700-disk-0,size=1G\nscsi1: local-zfs:vm-700-disk-1,size=1G\n\
                 virtio0: nas:700/vm-700-disk-2.qcow2,size=1G\nide2: local-zfs:vm-700-cloudinit,media=cdrom";
    lab.sim.add_guest(GuestSpec::vm(700, &format!("template: 1\n{disks}")));
    lab.pvedeck("template 700 --yes").run().exits(0).says("Repair template 700").says("Linked clones are possible");
    assert_eq!(lab.writes().iter().map(|write| write.param("disk").unwrap()).collect::<Vec<_>>(), ["scsi1", "virtio0"]);
    assert!(lab.has_volume("local-zfs:base-700-disk-1") && lab.has_volume("nas:700/base-700-disk-2.qcow2"));
}

#[test]
fn on_storage_without_base_images_only_full_clones_will_work() {
    let lab = Lab::new();
    lab.pvedeck("template 9002").run().exits(0).says("only full clones will work").says("nothing to do");
    lab.sim.add_guest(GuestSpec::vm(700, "scsi0: linstor:vm-700-disk-0,size=1G"));
    lab.pvedeck("template 700 --yes").run().exits(0).says("Only full clones will work.");
}

#[test]
fn a_conversion_that_fails_can_be_taken_up_again() {
    let lab = Lab::new();
    lab.sim.inject(Fault::TaskFails("qmtemplate".into()));
    lab.pvedeck("template 101 --yes").run().exits(1).says("pvedeck template 101");
    lab.pvedeck("template 101 --yes").run().exits(0).says("Linked clones are possible");
}
