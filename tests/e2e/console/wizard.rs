use std::time::Duration;

use super::{ESC, open};
use crate::support::{Lab, SSH_KEY, Terminal, wait_until};

const CTRL_R: &str = "\x12";
const CTRL_U: &str = "\x15";
const DOWN: &str = "\x1b[B";

#[test]
fn a_name_and_at_most_ten_other_keys_lead_to_a_running_vm() {
    let lab = Lab::new();
    lab.file(".ssh/id_ed25519.pub", SSH_KEY);
    let mut console = open(lab.pvedeck(""));
    let mut pressed = 0;
    let mut press = |console: &mut Terminal, key: char, then: &str| {
        console.keys(&key.to_string()).wait_for(then);
        pressed += 1;
    };
    press(&mut console, 'n', "▸ Source");
    console.keys("fresh-01");
    for then in ["▸ Placement", "▸ Size", "▸ Network", "1 key ticked", "y run"] {
        press(&mut console, '\r', then);
    }
    press(&mut console, 'y', "✓ Done");
    press(&mut console, '\r', "a actions");
    assert!(pressed <= 10, "it took {pressed} keys");
    assert_eq!((lab.guest(124).status, lab.setting(124, "name").as_str()), ("running", "fresh-01"));
    assert!(lab.setting(124, "sshkeys").contains("AAAAC3Nza"));
    console.wait_for("fresh-01").keys("c").wait_for("Sent 124").keys("q").exits(0);
}

#[test]
fn a_bad_field_and_a_refused_review_lose_nothing() {
    let lab = Lab::new();
    let mut console = open(lab.pvedeck(""));
    console
        .keys("nmy_vm")
        .wait_for("not a valid host name")
        .keys(&format!("\r{CTRL_U}mine\t "))
        .wait_for("cloud.qcow2");
    console.keys("\r\r3\t\t1G\r").wait_for("▸ Network").keys("\t5000\r").wait_for("from 1 to 4094");
    console.keys("\x7f\r\t\x1b[200~hunter2\n\x1b[201~").wait_for("•••••••");
    assert!(!console.screen().contains("hunter2"));
    console.keys("\r").wait_for("Refused: 1 check failed").keys("y");
    console.keys(ESC).wait_for("▸ Cloud-init").wait_for("•••••••");
    console.keys(ESC).wait_for("▸ Network").wait_for("500");
    console.keys(ESC).wait_for("▸ Size").wait_for("1G");
    assert!(lab.writes().is_empty());
    console.keys(&format!("\t\t{CTRL_U}8G{CTRL_R}")).wait_for("y run").keys("y").wait_for("✓ Done");
    assert_eq!(["name", "cores"].map(|key| lab.setting(124, key)), ["mine", "3"]);
    assert!(lab.setting(124, "scsi0").contains("size=8G") && lab.setting(124, "net0").contains("tag=500"));
}

#[test]
fn the_review_takes_up_an_offer_and_saves_a_spec_that_runs() {
    let lab = Lab::new();
    let file = lab.file("copy.yaml", "mine");
    let mut console = open(lab.pvedeck(""));
    console.keys("n").wait_for("9000").keys(&format!("copy\t\t9002\t {CTRL_R}")).wait_for("Refused");
    console.keys("1").wait_for("y run").keys("s\r").wait_for("copy.yaml exists").keys("\r");
    console.keys(ESC).wait_for("enter save");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "mine");
    console.keys("/no/such.yaml\r").wait_for("cannot write");
    console.keys(&format!("{CTRL_U}copy.yaml\r")).wait_for("copy.yaml exists").keys("y").wait_for("Saved");
    assert!(lab.writes().is_empty() && std::fs::read_to_string(&file).unwrap().contains("clone: full"));
    lab.pvedeck("create -f copy.yaml --yes").run().exits(0);
    assert_eq!(lab.setting(124, "name"), "copy");
}

/// A cluster on which a create was killed while it was copying the disk of guest 300.
fn interrupted() -> Lab {
    let lab = Lab::with(|options| options.speed = 0.01);
    lab.file("half.yaml", "name: half\nvmid: 300\ntemplate: 9000\nclone: full\nstart: false\ncores: 3");
    let mut create = lab.pvedeck("create -f half.yaml --yes").command().spawn().unwrap();
    wait_until("its task is followed", || lab.sim.requests().iter().any(|request| request.path.contains("qmclone")));
    create.kill().unwrap();
    create.wait().unwrap();
    lab.sim.advance(Duration::from_secs(600));
    lab
}

fn offer(lab: &Lab) -> Terminal {
    let mut console = lab.pvedeck("").on_terminal(80, 24);
    console.wait_for("An unfinished plan").wait_for("the new guest 300");
    console
}

fn finish(lab: &Lab, console: &mut Terminal) {
    wait_until("the plan ends", || {
        lab.sim.advance(Duration::from_secs(1));
        console.screen().contains("Took ")
    });
    console.wait_for("✓ Done").keys("\r").wait_for("a actions").keys(":unfinished\r").wait_for("No plan is unfinished");
}

#[test]
fn an_interrupted_create_is_offered_until_it_is_resumed() {
    let lab = interrupted();
    offer(&lab).keys(ESC).wait_for("left unfinished").keys("q").exits(0);
    let mut console = offer(&lab);
    console.keys("\r").wait_for("Resume: ").wait_for("y run").keys("y");
    finish(&lab, &mut console);
    assert_eq!(["name", "cores", "lock"].map(|key| lab.setting(300, key)), ["half", "3", ""]);
}

#[test]
fn an_interrupted_create_is_undone_once_its_guest_is_named() {
    let lab = interrupted();
    let mut console = offer(&lab);
    console.keys(&format!("{DOWN}\r")).wait_for("Undo: ").wait_for("y run").keys("y").wait_for("300 to confirm");
    assert!(lab.sim.guest(300).is_some());
    console.keys("300\r");
    finish(&lab, &mut console);
    assert!(lab.sim.guest(300).is_none() && !lab.sim.volumes().iter().any(|volume| volume.volid.contains("-300-")));
}

#[test]
fn an_interrupted_create_that_is_kept_is_left_alone() {
    let lab = interrupted();
    let writes = lab.writes().len();
    let mut console = offer(&lab);
    console.keys(&format!("{DOWN}{DOWN}\r")).wait_until_gone("An unfinished plan");
    wait_until("the history says so", || lab.pvedeck("history").run().all().contains("kept"));
    assert_eq!((lab.writes().len(), lab.sim.guest(300).is_some()), (writes, true));
}

#[test]
fn the_review_keeps_the_node_that_the_form_showed() {
    let lab = Lab::new();
    let mut console = open(lab.pvedeck(""));
    console.keys("n").wait_for("9000").keys("mine\t ").wait_for("cloud.qcow2").keys("\r\r").wait_for("x86-64-v");
    console.keys(CTRL_R).wait_for("y run").keys("s\r").wait_for("Saved");
    assert!(std::fs::read_to_string(lab.home.path().join("mine.yaml")).unwrap().contains("node: pve1"));
}
