//! A login that stops working while the console runs.

use std::time::Duration;

use rustix::process::Signal;

use super::{guests, keys_answer, stays_live};
use crate::support::Lab;

#[test]
fn a_revoked_token_is_named_and_works_again_once_it_is_restored() {
    let lab = Lab::new();
    let mut console = guests(lab.pvedeck(""));
    lab.sim.expire_token(&lab.sim.admin_token(), -5);
    keys_answer(console.wait_for("expired or been revoked").wait_for("s old")).wait_for("web-01");
    lab.sim.expire_token(&lab.sim.admin_token(), 3600);
    stays_live(console.wait_until_gone("cannot log in"), &lab);
}

#[test]
fn a_ticket_that_expires_during_sleep_is_replaced_unasked() {
    let lab = Lab::new();
    let login = lab.sim.password_user();
    let run = lab.pvedeck("").without("PVEDECK_TOKEN");
    let mut console = guests(run.env("PVEDECK_USER", &login.user).env("PVEDECK_PASSWORD", &login.password));
    console.signal(Signal::STOP);
    lab.sim.advance(Duration::from_secs(8 * 3600));
    stays_live(console.signal(Signal::CONT), &lab).wait_for("3/3 nodes");
    assert_eq!(lab.sim.requests().iter().filter(|request| request.path.ends_with("/access/ticket")).count(), 2);
}
