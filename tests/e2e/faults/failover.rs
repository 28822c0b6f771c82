//! The node that answers is lost.

use std::sync::mpsc;

use pvedeck::sim::Fault;

use super::{guests, keys_answer, stays_live};
use crate::support::{Lab, Pvedeck};

fn dead(node: &str) -> Fault {
    Fault::DeadNode(node.into())
}

/// A cluster that has been seen whole by an earlier run.
fn known_lab() -> Lab {
    let lab = Lab::new();
    lab.pvedeck("list nodes").run().exits(0).never_says("connected through");
    lab
}

fn starts(lab: &Lab, vmid: &str) -> usize {
    lab.sim.tasks().iter().filter(|task| task.kind == "qmstart" && task.id == vmid).count()
}

#[test]
fn the_console_goes_on_through_another_node_and_returns() {
    for lost in [dead("pve1"), Fault::FrozenProxy("pve1".into())] {
        let lab = Lab::new();
        let mut console = guests(lab.pvedeck(""));
        lab.sim.inject(lost.clone());
        stays_live(keys_answer(&mut console).wait_for("connected through pve"), &lab);
        lab.sim.heal(lost);
        console.wait_until_gone("connected through").wait_for("3/3 nodes");
    }
}

#[test]
fn a_later_run_starts_without_the_first_node() {
    for lost in [dead("pve1"), Fault::FrozenProxy("pve1".into())] {
        let lab = known_lab();
        lab.sim.inject(lost);
        lab.pvedeck("list guests").run().exits(0).says("api-01").says("connected through pve");
        lab.pvedeck("start 123 --yes").run().exits(0);
        assert_eq!((lab.guest(123).status, lab.writes().len()), ("running", 1));
        lab.pvedeck("doctor").run().exits(1).says("pve1");
    }
}

#[test]
fn a_password_and_an_authority_fail_over_too() {
    let lab = Lab::new();
    let login = lab.sim.password_user();
    lab.file("ca.pem", lab.sim.ca_pem());
    let run = lab.unconfigured(&format!("list nodes --ca-file ca.pem --url {}", lab.sim.url()));
    let run = run.env("PVEDECK_USER", &login.user).env("PVEDECK_PASSWORD", &login.password);
    run.clone().run().exits(0);
    lab.sim.inject(dead("pve1"));
    run.run().exits(0).says("connected through");
}

#[test]
fn a_node_with_another_certificate_than_was_learnt_is_sent_nothing() {
    let lab = known_lab();
    lab.sim.inject(dead("pve1"));
    ["pve2", "pve3"].into_iter().for_each(|node| lab.sim.renew_certificate(node));
    let before = lab.sim.requests().len();
    lab.pvedeck("list nodes").run().exits(3).says("cannot connect to 127.0.0.1");
    assert_eq!(lab.sim.requests().len(), before);
}

#[test]
fn what_was_learnt_serves_only_the_trust_that_it_was_learnt_under() {
    let lab = known_lab();
    lab.pvedeck(&format!("list nodes --fingerprint {}", "00".repeat(32))).run().exits(3).says("not trusted");
    lab.pvedeck("list nodes --insecure").run().exits(0);
    lab.sim.inject(dead("pve1"));
    lab.pvedeck("list nodes --insecure").run().exits(3);
}

#[test]
fn a_changed_certificate_is_told_of_while_another_node_stands_in() {
    let lab = Lab::new();
    let mut console = guests(lab.pvedeck(""));
    lab.sim.renew_certificate("pve1");
    console.wait_for("connected through pve").wait_for("is not trusted").wait_for(&lab.sim.fingerprint());
    stays_live(&mut console, &lab);
}

#[test]
fn a_lone_nodes_changed_certificate_stops_everything_but_the_keys() {
    let lab = Lab::with(|options| options.nodes = 1);
    let mut console = guests(lab.pvedeck(""));
    lab.sim.renew_certificate("pve1");
    keys_answer(console.wait_for("is not trusted").wait_for("s old")).wait_for("web-01");
}

#[test]
fn an_address_in_the_profile_needs_neither_its_own_pin_nor_the_right_to_see_addresses() {
    let lab = Lab::new();
    let (token, urls) = (lab.sim.restricted_token(), [lab.sim.url(), lab.sim.node_url("pve3")]);
    let (id, pin) = (token.split_once('=').unwrap().0, lab.sim.fingerprint());
    lab.file("c.toml", format!("[profiles.lab]\nurl = {urls:?}\nfingerprint = '{pin}'\ntoken = '{id}'"));
    let run = || -> Pvedeck { lab.unconfigured("list guests --config c.toml").env("PVEDECK_TOKEN", &token) };
    run().run().exits(0);
    lab.sim.inject(dead("pve1"));
    run().run().exits(0).says("connected through 127.0.2.13");
}

#[test]
fn a_write_that_the_lost_node_passed_on_is_not_sent_again_through_another() {
    let lab = known_lab();
    let ((arrived, write), (go_on, allowed)) = (mpsc::channel(), mpsc::channel::<()>());
    lab.sim.before_each_write(move |_| (arrived.send(()), allowed.recv(), None).2);
    let run = lab.pvedeck("start 123 --yes");
    let running = std::thread::spawn(|| run.run());
    write.recv().unwrap();
    // Its connections end with the answer still to come, and it is never trusted again.
    lab.sim.inject(Fault::LostReply("status/start".into()));
    lab.sim.renew_certificate("pve1");
    drop(go_on);
    running.join().unwrap().exits(0);
    assert_eq!((lab.writes().len(), starts(&lab, "123")), (1, 1));
}
