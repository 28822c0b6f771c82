//! Answers that are spoiled on the way.

use std::time::Duration;

use pvedeck::sim::{Fault, TaskSpec};

use super::{guests, keys_answer, stays_live};
use crate::commands::servers::web_server;
use crate::support::Lab;

fn is_outlasted(fault: Fault, words: &str) {
    let lab = Lab::new();
    let mut console = guests(lab.pvedeck(""));
    lab.sim.inject(fault.clone());
    let list = lab.pvedeck("list guests");
    let listing = std::thread::spawn(|| list.run());
    keys_answer(console.wait_for("s old").wait_for(words)).wait_for("web-01");
    listing.join().unwrap().exits(3).says(words).never_says("<html>");
    lab.sim.heal(fault);
    stays_live(console.wait_until_gone(words), &lab).wait_for("3/3 nodes");
}

#[test]
fn answers_that_are_cut_short() {
    is_outlasted(Fault::CutAnswers, "the answer was incomplete");
}

#[test]
fn answers_that_drip() {
    is_outlasted(Fault::SlowAnswers, "timed out");
}

#[test]
fn answers_that_are_huge() {
    is_outlasted(Fault::HugeAnswers, "larger than 128M");
}

#[test]
fn a_proxys_error_page() {
    is_outlasted(Fault::ErrorPage, "a proxy sent its error page");
}

#[test]
fn the_console_looks_up_a_write_whose_reply_is_lost() {
    let lab = Lab::new();
    lab.sim.inject(Fault::LostReply("status/start".into()));
    crate::console::open_on(lab.pvedeck(""), 101).keys("s").wait_for("y run").keys("y").wait_for("✓ Done");
    assert_eq!((lab.guest(101).status, lab.writes().len(), lab.sim.faults()), ("running", 1, Vec::new()));
}

#[test]
fn no_redirect_is_followed_with_a_token_or_a_password() {
    let lab = Lab::new();
    for status in [301, 302, 303, 307, 308] {
        let url = web_server("/", &format!("{status} Moved\r\nLocation: {}/api2/json/version", lab.sim.url()), "");
        let run = lab.pvedeck("list nodes").env("PVEDECK_URL", url);
        run.clone().run().exits(3).says("follows no redirect");
        run.without("PVEDECK_TOKEN").env("PVEDECK_USER", "ops@pve").env("PVEDECK_PASSWORD", "x").run().exits(3);
    }
    assert_eq!(lab.sim.requests(), []);
}

#[test]
fn a_clock_that_is_off_is_named_and_tasks_are_judged_by_the_clusters() {
    let lab = Lab::with(|options| options.faults = vec![Fault::LateDate]);
    lab.sim.add_task(TaskSpec::ended("qmsnapshot", 100, "out of space").ago(Duration::from_secs(3 * 3600 + 60)));
    let blames = || lab.pvedeck("why 100").run().exits(0).stdout.contains("out of space");
    crate::support::wait_until("the failure counts as recent", blames);
    let mut console = guests(lab.pvedeck(""));
    stays_live(console.wait_for("ahead of the cluster's"), &lab);
    lab.sim.heal(Fault::LateDate);
    console.wait_until_gone("ahead of the cluster's");
    assert!(!blames());
}
