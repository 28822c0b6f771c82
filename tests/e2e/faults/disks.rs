//! The user's own machine: a disk that takes no writes, and a second pvedeck.

use super::{guests, stays_live};
use crate::support::{Lab, Pvedeck};

const CONFIG: &str = ".config/pvedeck/config.toml";

fn login(lab: &Lab, name: &str) -> Pvedeck {
    lab.pvedeck(&format!("login --name {name} --yes"))
}

fn config(lab: &Lab) -> String {
    std::fs::read_to_string(lab.home.path().join(CONFIG)).unwrap()
}

#[test]
fn on_a_full_disk_actions_run_and_say_that_they_are_not_recorded() {
    let lab = Lab::new();
    let ran = lab.pvedeck("start 101 --yes").env("PVEDECK_LOG", "trace").run_on_full_disk();
    ran.exits(0).says("not in the history, which cannot be written");
    assert_eq!(lab.guest(101).status, "running");
    lab.pvedeck("stop 101 --yes").run().exits(0).never_says("not in the history");
    assert_eq!(lab.pvedeck("history -o json").run().exits(0).json().as_array().unwrap().len(), 1);
}

#[test]
fn on_a_full_disk_a_login_fails_and_the_config_stays_whole() {
    let lab = Lab::new();
    lab.save_profile("# mine");
    let before = config(&lab);
    for more in ["other", "other --secret-env PVEDECK_TOKEN"] {
        login(&lab, more).run_on_full_disk().exits(1).says("cannot write");
    }
    assert_eq!(config(&lab), before);
    lab.unconfigured("list nodes").run_on_full_disk().exits(0);
}

#[test]
fn the_console_works_where_no_folder_can_be_made() {
    let lab = Lab::new();
    // Modes do not stop root, but a file in a folder's place stops everyone.
    [".local", ".config"].into_iter().for_each(|name| drop(lab.file(name, "")));
    login(&lab, "lab").run().exits(1).says("cannot write");
    let mut console = guests(lab.pvedeck(""));
    stays_live(&mut console, &lab).keys("/101\r").wait_for("Guests 1 of").keys("s").wait_for("y run").keys("y");
    console.wait_for("✓ Done").wait_for("not in the history");
}

#[test]
fn instances_side_by_side_lose_no_profile_and_no_history() {
    let lab = Lab::new();
    let side_by_side = |runs: Vec<Pvedeck>| {
        let running: Vec<_> = runs.into_iter().map(|run| std::thread::spawn(|| run.run())).collect();
        running.into_iter().for_each(|run| drop(run.join().unwrap().exits(0)));
    };
    let mut consoles = [guests(lab.pvedeck("")), guests(lab.pvedeck(""))];
    side_by_side((0..6).map(|number| login(&lab, &format!("lab{number}"))).collect());
    assert_eq!(config(&lab).matches("[profiles.lab").count(), 6);
    side_by_side([101, 123, 201].map(|vmid| lab.pvedeck(&format!("start {vmid} --yes"))).into());
    assert_eq!(lab.pvedeck("history -o json").run().exits(0).json().as_array().unwrap().len(), 3);
    consoles.iter_mut().for_each(|console| _ = stays_live(console, &lab));
}
