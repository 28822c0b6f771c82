use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use pvedeck::sim::TaskSpec;

use crate::support::{Lab, Pvedeck, Terminal};

/// Runs the command until a write to this path has arrived. The server goes on answering once the sender is dropped.
fn held_at(lab: &Lab, command: Pvedeck, path: &'static str) -> (Terminal, Sender<()>) {
    let ((arrived, arrival), (go_on, allowed)) = (channel(), channel::<()>());
    lab.sim.before_each_write(move |write| {
        write.path.ends_with(path).then(|| (arrived.send(()), allowed.recv())).and(None)
    });
    let terminal = command.on_terminal(160, 60);
    arrival.recv_timeout(Duration::from_secs(60)).unwrap();
    (terminal, go_on)
}

#[test]
fn a_second_reboot_is_refused_from_another_terminal_and_another_address() {
    let lab = Lab::with(|options| options.speed = 1.0);
    let mut second = lab.pvedeck("node reboot pve3").env("PVEDECK_URL", lab.sim.node_url("pve3"));
    second = second.without("PVEDECK_FINGERPRINT").after_every_option("--insecure");
    let mut second = second.on_terminal(160, 60);
    second.wait_for("the others keep quorum").wait_for("[y/N]");
    let (_first, go_on) = held_at(&lab, lab.pvedeck("node reboot pve2 --yes"), "/pve2/status");
    drop(go_on);
    second.keys("y\r").wait_for("another plan is rebooting a node").exits(4);
    assert_eq!(lab.writes().len(), 1);
}

#[test]
fn a_node_that_someone_else_shuts_down_has_no_vote() {
    let lab = Lab::new();
    lab.pvedeck("node reboot pve3 --dry-run").run().exits(0);
    lab.sim.add_task(TaskSpec::running("stopall", "").on("pve2"));
    lab.pvedeck("node reboot pve3 --yes").run().exits(4).says("pve2 is shutting down").says("1 of the 2 votes");
}

#[test]
fn one_spec_that_is_run_twice_at_once_makes_one_guest() {
    let lab = Lab::with(|options| options.speed = 300.0);
    lab.file("spec.yaml", "{name: twin, template: 9000, start: false}");
    let count = lab.sim.vmids().len();
    let mut waiting = [(); 2].map(|()| lab.pvedeck("create -f spec.yaml").on_terminal(160, 60));
    for terminal in &mut waiting {
        terminal.wait_for("[y/N]");
    }
    let racing = [(); 3].map(|()| lab.pvedeck("create -f spec.yaml --yes").command().spawn().unwrap());
    let codes = racing.map(|child| child.wait_with_output().unwrap().status.code().unwrap());
    assert!(codes.contains(&0) && codes.iter().all(|code| [0, 4].contains(code)), "{codes:?}");
    for terminal in &mut waiting {
        terminal.keys("y\r").wait_for("has been given the name twin").exits(4);
    }
    assert_eq!(lab.sim.vmids().len(), count + 1);
}
