//! `tests/stored/N/` holds a sample of each file as format N had it. Samples are added, and never changed.

use super::{files_below, read};
use crate::support::{Lab, Palette, Pvedeck, SSH_KEY};

const FORMAT_1: &str = "tests/stored/1";

/// A home folder with the samples in their places, as an editor of this kind would have saved those that people edit.
fn restored(save: fn(&str) -> String) -> Lab {
    let lab = Lab::new();
    for file in files_below(FORMAT_1) {
        let text = read(&file).replace("@URL@", &lab.sim.url()).replace("@FINGERPRINT@", &lab.sim.fingerprint());
        match file.strip_prefix(FORMAT_1).unwrap().to_str().unwrap() {
            "journal.jsonl" => lab.file(".local/state/pvedeck/journal/sample.jsonl", text),
            name => lab.file(&format!(".config/pvedeck/{name}"), save(&text)),
        };
    }
    lab.file(".ssh/id_ed25519.pub", SSH_KEY);
    lab
}

fn pvedeck(lab: &Lab, arguments: &str) -> Pvedeck {
    lab.unconfigured(arguments).env("LAB_SECRET", lab.sim.admin_token().split_once('=').unwrap().1)
}

fn opens_whole(lab: &Lab) {
    let run = |arguments| pvedeck(lab, arguments).run();
    run("history").exits(0).says("Create app").says("interrupted");
    std::fs::remove_dir_all(lab.home.path().join(".local/state/pvedeck/journal")).unwrap();
    assert_eq!(run("list guests web-01 -o json").exits(0).json()[0]["managed_by"], "web");
    assert_eq!(run("doctor 131 -o json").json()["silenced"], 1);
    run("run greet web-01").exits(0).says("hello web-01");
    pvedeck(lab, "create -f - --dry-run").run_with_input("{name: a, image: golden}").says("SHA256SUMS");

    run("create -f .config/pvedeck/spec.yaml --yes").exits(0).says("app-02");
    let settings = ["name", "cores", "memory", "tags", "onboot", "ciuser"].map(|key| lab.setting(140, key));
    assert_eq!(settings, ["app-01", "2", "2048", "web", "1", "ops"]);
    assert!(lab.setting(140, "scsi0").contains("size=8G") && lab.setting(140, "net0").contains("tag=20"));

    let mut console = pvedeck(lab, "").on_terminal(80, 24);
    console.wait_for("web-01").keys("zr").wait_for("Reboot 100");
    assert!(console.picture(&Palette::DARK).contains("#ff8700"));
}

#[test]
fn the_files_of_format_1_open_whole() {
    opens_whole(&restored(str::to_owned));
}

#[test]
fn so_they_do_with_a_byte_order_mark_crlf_and_trailing_space() {
    opens_whole(&restored(|text| format!("\u{feff}{}", text.replace('\n', " \r\n"))));
}

#[test]
fn a_space_that_cannot_be_seen_is_named() {
    let lab = Lab::new();
    lab.pvedeck("create -f - --dry-run").run_with_input("name:\u{a0}a\n").exits(2).says("a no-break space");
    lab.file(".config/pvedeck/config.toml", "mouse = true\nascii =\u{a0}true\n");
    lab.pvedeck("list nodes").run().exits(2).says("line 2").says("a no-break space");
}
