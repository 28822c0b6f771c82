//! What commands show on a terminal, and how they behave without one.

use std::process::Stdio;

use crate::support::{Lab, Ran};

fn run_into(lab: &Lab, arguments: &str, output: impl Into<Stdio>) -> Ran {
    lab.pvedeck(arguments).command().stdout(output).output().unwrap().into()
}

#[test]
fn slow_work_shows_on_a_terminal_alone_and_leaves_no_trace() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("why 100").on_terminal(200, 100);
    terminal.exits(0).wait_for("Ruled out");
    assert!(terminal.received().contains("Watching it") && !terminal.screen().contains("Watching it"));
    assert_eq!(lab.pvedeck("why 100").run().exits(0).stderr, "");
}

#[test]
fn a_bulk_action_counts_its_plans() {
    let lab = Lab::new();
    lab.pvedeck("shutdown 100 105 --grace 10h --yes").on_terminal(200, 60).wait_for("Running 1/2");
}

#[test]
fn a_closed_pipe_is_no_fault_and_cuts_no_plan_short() {
    let lab = Lab::new();
    let closed = || std::io::pipe().unwrap().1;
    for arguments in ["list guests", "list guests -o json", "show 100", "completions bash"] {
        assert_eq!(run_into(&lab, arguments, closed()).exits(0).stderr, "", "{arguments}");
    }
    run_into(&lab, "stop 100 105 --yes", closed()).exits(0).never_says("error");
    assert_eq!([100, 105].map(|vmid| lab.guest(vmid).status), ["stopped"; 2]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_a_failure() {
    let lab = Lab::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    run_into(&lab, "list guests -o json", full).exits(1).says("cannot write to standard output");
}

#[test]
fn a_command_to_paste_goes_to_the_same_cluster() {
    let lab = Lab::new();
    lab.save_profile("");
    let run = |arguments: &str| lab.unconfigured(arguments).run();
    run("start 131 --yes").exits(4).says("pvedeck unlock 131 --profile lab\n");
    run("start 131 --yes --profile lab").exits(4).says("pvedeck unlock 131 --profile lab");
    run("doctor 131 --all-profiles").exits(1).says(" --profile lab  # ");
    run("start 135 --yes --demo").exits(1).says("Its log: pvedeck log").says(" --demo");
}

#[test]
fn a_printed_command_works_in_a_shell_that_selects_another_cluster() {
    let (lab, other) = (Lab::new(), Lab::new());
    lab.save_profile("");
    other.save_profile("");
    let config = lab.home.path().join(".config/pvedeck/config.toml");
    let (url, token) = (lab.sim.url(), lab.sim.admin_token());
    let elsewhere = || other.unconfigured("destroy 101 --yes");
    let selections = [
        (lab.unconfigured("destroy 101 --yes").env("PVEDECK_PROFILE", "lab"), "--profile lab".to_owned()),
        (lab.pvedeck("destroy 101 --yes"), format!("--url {url}")),
        (
            elsewhere().env("XDG_CONFIG_HOME", lab.home.path().join(".config").display()),
            format!("--profile lab --config {}", config.display()),
        ),
    ];
    lab.pvedeck("set 101 --protection on --yes").run().exits(0);
    for (destroy, flags) in &selections {
        destroy.clone().run().exits(4).says(&format!("first run: pvedeck set 101 --protection off {flags}\n"));
    }
    for (_, flags) in &selections[1..] {
        lab.pvedeck("set 101 --protection on --yes").run().exits(0);
        let pasted = other.unconfigured(&format!("set 101 --protection off {flags} --yes"));
        pasted.env("PVEDECK_TOKEN", &token).env("PVEDECK_FINGERPRINT", lab.sim.fingerprint()).run().exits(0);
        assert_ne!(lab.setting(101, "protection"), "1");
    }
    assert!(other.writes().is_empty());
    lab.unconfigured("why 101").run().says("pvedeck start 101 --profile lab");
}
