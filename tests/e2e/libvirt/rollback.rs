//! A rollback acts on the disks that the snapshot names, whatever the guest has today.

use super::daemon::Daemon;
use super::guests::drive;

/// `web` runs, with the disks `first` and `second` in its snapshot `then`, and has let go of the second since.
fn with_a_detached_disk() -> Daemon {
    let daemon = Daemon::start();
    let disks = [("vda", "pool/first"), ("vdb", "pool/second")];
    daemon.define("web", &disks.map(|(target, file)| drive(target, &daemon.base(file), "qcow2", "")).concat());
    daemon.virsh("snapshot-create-as web then; detach-disk web vdb --config; start web");
    daemon
}

#[track_caller]
fn assert_refused(daemon: &Daemon, cause: &str) {
    daemon.run("snapshot rollback web then").exits(4).says(cause);
    assert_eq!(daemon.virsh("domstate web"), "running");
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_disk_that_is_now_another_guests_or_a_base_is_not_reverted() {
    let daemon = with_a_detached_disk();
    daemon.shell("qemu-io -c 'write -P 7 2M 512' pool/second");
    daemon.define_on("heir", "pool/second");
    assert_refused(&daemon, "p:second would be rewritten, but it is used by heir");
    daemon.run("snapshot delete web then").exits(4).says("heir").says("--metadata");

    daemon.virsh("undefine heir");
    daemon.shell("qemu-img create -f qcow2 -F qcow2 -b second pool/child");
    assert_refused(&daemon, "used by the overlay p:child");
    daemon.shell("qemu-io -c 'read -P 7 2M 512' pool/second; rm pool/child");
    daemon.run("snapshot rollback web then").exits(0);
    daemon.shell("qemu-io -c 'read -P 0 2M 512' pool/second");
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_rollback_that_would_fail_is_refused_before_the_power_is_cut() {
    let daemon = with_a_detached_disk();
    daemon.shell("mv pool/second aside");
    assert_refused(&daemon, "for vdb, and that is gone");
    daemon.shell("qemu-img create -f qcow2 pool/second 64M");
    assert_refused(&daemon, "p:second no longer holds the snapshot");
    daemon.shell("mv aside pool/second; chmod 444 pool/second");
    assert_refused(&daemon, "read-only");
}
