//! Against a real server's recorded answers. `PVEDECK_TEST_SHARED` names the folder with `bin/replay-cluster`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::servers::Foreign;
use crate::support::{Pvedeck, Ran};

const CALLERS: [&str; 2] = ["admin", "auditor"];

pub struct Recording {
    server: Foreign,
    pub home: TempDir,
}

impl Recording {
    pub fn serve(name: &str) -> Self {
        let shared = PathBuf::from(std::env::var_os("PVEDECK_TEST_SHARED").unwrap_or("../shared".into()));
        let mut command = Command::new("python3");
        command.arg(shared.join("bin/replay-cluster")).arg("--recording").arg(shared.join("proxmox").join(name));
        Self { server: Foreign::start(&mut command, 3), home: TempDir::new().unwrap() }
    }

    pub fn run(&self, caller: &str, arguments: &str) -> Ran {
        let export = |run: Pvedeck, line: &String| {
            let (name, value) = line.trim_start_matches("export ").split_once('=').unwrap();
            run.env(name, value.trim_matches('\'').replace("!admin", &format!("!{caller}")))
        };
        self.server.greeting.iter().fold(Pvedeck::new(self.home.path(), arguments), export).run()
    }

    fn column(&self, caller: &str, listing: &str, key: &str) -> Value {
        let rows = self.run(caller, &format!("list {listing} -o json")).exits(0).json();
        rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
    }
}

#[test]
#[ignore = "needs the recordings"]
fn the_broken_cluster_is_listed_and_shown_as_it_was() {
    let lab = Recording::serve("lab-cluster.json");
    for caller in CALLERS {
        let vmids = lab.column(caller, "guests", "vmid");
        assert_eq!(vmids, json!([100, 101, 102, 200, 2001, 2002, 2003, 2004, 2005, 2006, 2007, 2008, 9000]));
        assert_eq!(lab.column(caller, "guests lock:", "lock"), json!(["create", "suspended"]));
        assert_eq!(lab.column(caller, "guests status:running", "vmid"), json!([100, 2004]));
        assert_eq!(lab.column(caller, "storage status:available", "name"), json!(["data", "isos", "local"]));
        for vmid in vmids.as_array().unwrap() {
            lab.run(caller, &format!("show {vmid}")).exits(0).says("Config");
        }
        lab.run(caller, "show 2004").says("enabled, but nothing answers");
        let failed = lab.column(caller, "tasks kind:qmstart status:failed", "upid");
        let log = lab.run(caller, &format!("log '{}' --follow", failed[0].as_str().unwrap()));
        log.exits(0).says("TASK ERROR: volume 'isos:iso/gone.iso' does not exist");
    }
}

#[test]
#[ignore = "needs the recordings"]
fn plans_on_the_broken_cluster_say_what_is_so() {
    let lab = Recording::serve("lab-cluster.json");
    let plans = [
        ("start 2008", 0, "hibernated"),
        ("start 2001", 4, "pvedeck unlock 2001"),
        ("stop 100", 0, "qm stop 100"),
        ("shutdown 100", 0, "through its agent"),
        ("reboot 2004", 0, "with the ACPI power button"),
        ("unlock 2001", 0, "no running task can own the lock (create)"),
        ("unlock 2008", 4, "hibernated"),
        ("template 2003", 0, "qm template 2003 --disk scsi0"),
        ("template 9000", 0, "already a template"),
        ("import-disk 101 local:import/cloud.qcow2 --storage data", 0, "a qcow2 image of 2.2G"),
        ("import-disk 101 local:import/cloud.qcow2 --storage data --size 1G", 4, "cannot shrink"),
        ("import-disk 101 local:iso/ubuntu-22.04-cloud.img --storage data", 4, "--as-root"),
    ];
    for (action, exit, words) in plans {
        lab.run("admin", &format!("{action} --dry-run")).exits(exit).says(words);
    }
    lab.run("auditor", "template 2003 --dry-run").exits(4).says("lacks VM.Allocate on /vms/2003");
    lab.run("auditor", "reboot 100 --dry-run").exits(4).says("lacks VM.PowerMgmt on /vms/100");
}

#[test]
#[ignore = "needs the recordings"]
fn the_cluster_of_three_is_listed_and_planned_on() {
    let lab = Recording::serve("three-nodes.json");
    for caller in CALLERS {
        assert_eq!(lab.column(caller, "nodes status:online", "name"), json!(["pve1", "pve2", "pve3"]));
        assert_eq!(lab.column(caller, "guests node:pve2", "vmid"), json!([110, 111, 112]));
        assert_eq!(lab.column(caller, "guests lock:", "vmid"), json!([]));
        assert_eq!(lab.column(caller, "storage node:pve3", "shared"), json!([false, true]));
        lab.run(caller, "show db-02").exits(0).says("pve3");
        let stop = lab.column(caller, "tasks kind:qmstop node:pve2", "upid");
        lab.run(caller, &format!("log '{}'", stop[0].as_str().unwrap())).exits(0).says("TASK OK");
    }
    let import = "import-disk 112 shared:import/absent.qcow2 --storage shared --dry-run";
    lab.run("admin", import).exits(4).says("does not exist on pve2");
    for action in ["start 122", "shutdown 110", "stop 120", "reboot 111", "unlock 121", "template 112"] {
        lab.run("admin", &format!("{action} --dry-run")).exits(0).says("quorate").never_says("not checked");
    }
}

#[test]
#[ignore = "needs the recordings"]
fn the_doctor_finds_each_broken_guest_once_and_no_healthy_one() {
    use super::doctor::{problems, skipped};
    let lab = Recording::serve("lab-cluster.json");
    let mut broken = vec![
        "2001 stale-lock",
        "2002 no-boot-disk",
        "2003 unconverted-template",
        "2004 agent-silent",
        "2005 undersized-disk",
        "2006 missing-iso",
    ];
    assert_eq!(problems(&lab.run("admin", "doctor -o json").exits(1)), broken);
    let audited = lab.run("auditor", "doctor -o json").exits(1);
    broken.remove(4);
    assert_eq!(problems(&audited), broken);
    assert!(skipped(&audited, "undersized-disk").contains("2005"));

    let healthy = Recording::serve("three-nodes.json");
    for caller in CALLERS {
        assert_eq!(problems(&healthy.run(caller, "doctor -o json").exits(0)), [""; 0]);
    }
}
