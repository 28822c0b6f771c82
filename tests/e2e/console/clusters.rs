use super::open;
use crate::support::Lab;

/// Saves `lab`, which is the default, and a red `prod`, whose first guest is `shop` and whose secret comes from a command.
fn two_clusters() -> (Lab, Lab) {
    let (lab, prod) = (Lab::new(), Lab::with(|options| options.nodes = 4));
    prod.sim.set_config(100, "name", "shop");
    let (url, fingerprint, token) = (prod.sim.url(), prod.sim.fingerprint(), prod.sim.admin_token());
    let (id, secret) = token.split_once('=').unwrap();
    lab.file("bin/vault", format!("#!/bin/sh\necho run >> runs; echo {secret}"));
    lab.save_profile(&format!(
        "[profiles.prod]\nurl = '{url}'\nfingerprint = '{fingerprint}'\ntoken = '{id}'\nsecret_command = 'vault'\ncolor = 'Red'"
    ));
    (lab, prod)
}

#[test]
fn profiles_are_switched_and_merged_without_a_restart() {
    let (lab, prod) = two_clusters();
    let mut console = open(lab.unconfigured("--profile lab --read-only"));
    assert_eq!((prod.sim.requests(), console.background(0, 79)), (vec![], vt100::Color::Default));
    console.keys("2@").wait_for("All of them").keys("\r").wait_for("shop").wait_for("prod   read-only  4/4 nodes");
    assert_eq!(console.background(0, 79), vt100::Color::Idx(1));
    assert!(!console.screen().contains("web-01"));
    console.keys("@G\r").wait_for("SOURCE").wait_for("web-01").wait_for("shop");
    console.keys("@g\r").wait_until_gone("SOURCE").wait_for("web-01").keys("@\r").wait_for("shop");
    assert_eq!(std::fs::read_to_string(lab.home.path().join("runs")).unwrap(), "run\n");
}

#[test]
fn a_cluster_that_is_down_holds_up_no_other() {
    let (lab, prod) = two_clusters();
    drop(prod);
    let mut console = open(lab.unconfigured("--all-profiles"));
    console.wait_for("prod: cannot connect").keys("2/101\r").wait_for("Guests 1 of").keys("s").wait_for("y run");
    console.keys("y").wait_for("✓ Done");
    lab.unconfigured("--all-profiles list guests").run().exits(3).says("web-01").says("prod: cannot connect");
    lab.unconfigured("--all-profiles doctor").run().exits(3).says("stale-lock").says("prod: cannot connect");
    lab.unconfigured("--all-profiles show web-01").run().exits(3).says("such as lab/100");
    lab.unconfigured("--all-profiles stop lab/101 --yes").run().exits(0);
}

#[test]
fn a_profile_that_cannot_be_opened_leaves_the_view_as_it_is() {
    let (lab, _prod) = two_clusters();
    lab.file("bin/vault", "#!/bin/sh\nexit 1");
    open(lab.unconfigured("--profile lab"))
        .keys("@\r")
        .wait_for("the secret's command vault failed")
        .wait_for("web-01");
    lab.save_profile("colour = 'reddish'");
    lab.unconfigured("list nodes").run().exits(2).says("line 6: 'reddish' is not a colour");
}

#[test]
fn a_cluster_stays_in_view_while_a_plan_runs_on_it() {
    let lab = Lab::new();
    let mut console = open(lab.unconfigured("--demo"));
    console.keys("2/105\r").wait_for("Guests 1 of").keys("d").wait_for("y run").keys("y").wait_for("x cancel");
    console
        .keys(super::ESC)
        .wait_until_gone("x cancel")
        .keys("@\r")
        .wait_for("demo stays in view")
        .wait_for("Guests 2 of");
}
