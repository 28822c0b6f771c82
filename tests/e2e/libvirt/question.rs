//! What changes while the question waits, in the ways that only libvirt has.

use super::daemon::Daemon;
use crate::support::Terminal;

fn asking(daemon: &Daemon, command: &str) -> Terminal {
    let mut terminal = daemon.pvedeck(command).on_terminal(200, 40);
    terminal.wait_for("[y/N]");
    terminal
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_domain_or_a_volume_that_took_the_place_of_another_is_left_alone() {
    let daemon = Daemon::start();
    daemon.base("pool/web");
    daemon.define_on("web", "pool/web");
    let mut terminal = asking(&daemon, "set web --onboot on");
    let xml = daemon.virsh("dumpxml web");
    daemon.virsh("undefine web");
    daemon.virsh_with("define", &xml);
    terminal.keys("y\r").exits(4).wait_for("replaced by another guest");
    assert_eq!(daemon.virsh("list --all --autostart --name"), "");

    let mut terminal = asking(&daemon, "template web");
    daemon.shell("cp -p pool/web twin; mv twin pool/web");
    terminal.keys("y\r").exits(4).wait_for("p:web has been written or replaced");
    assert_eq!(daemon.volumes(), ["web"]);

    daemon.base("pool/other");
    daemon.define_on("other", "pool/other");
    let mut terminal = asking(&daemon, "snapshot create web one");
    daemon.virsh(&format!("attach-disk web {} vdb --config --subdriver qcow2", daemon.path("pool/other").display()));
    terminal.keys("y\r").exits(4).wait_for("its disks have changed");

    let mut terminal = asking(&daemon, "disk grow web vda 1G");
    daemon.virsh("desc web --config unrelated");
    terminal.keys("y\r").exits(0);
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_name_and_an_address_go_to_the_plan_that_is_confirmed_first() {
    let daemon = Daemon::start();
    daemon.define("gold", "<interface type='bridge'><source bridge='absent0'/></interface>");
    let mut same_name = asking(&daemon, "clone gold --name one");
    let mut same_address = asking(&daemon, "clone gold --name two --storage p --ip 192.0.2.5/24");
    daemon.run("clone gold --name one --storage p --ip 192.0.2.5/24").exits(0);
    same_name.keys("y\r").exits(4).wait_for("the name one has been taken");
    same_address.keys("y\r").exits(4).wait_for("one has the address 192.0.2.5");
    assert_eq!(daemon.volumes().len(), 1);
}
