//! Text that would steer a terminal, in every place that a cluster or a guest can fill.

use std::time::Duration;

use fastrand::Rng;
use pvedeck::sim::{Fault, GuestSpec, StorageKind, TaskSpec, VolumeSpec};

use crate::console::ESC;
use crate::support::Lab;

const HOSTILE: &str = "owned\u{1b}]0\u{7}\u{1b}[5i\u{9b}\u{202e}\u{2067}\u{8}日本e\u{301}";
const LIVE_PARTS: [&str; 7] = ["\u{1b}]0", "\u{7}", "\u{1b}[5i", "\u{9b}", "\u{202e}", "\u{2067}", "\u{8}"];

/// With the id of a task whose log and status are hostile too.
fn hostile_lab() -> (Lab, String) {
    let lab = Lab::with(|options| options.guests = 0);
    lab.sim.add_storage(HOSTILE, StorageKind::Dir, "images,iso", false, &[]);
    lab.sim.add_volume(VolumeSpec::new(&format!("local:iso/{HOSTILE}.iso"), 1 << 20));
    lab.sim.add_guest(GuestSpec::vm(500, "agent: 1\nscsi0: local-lvm:vm-500-disk-0,size=8G").running());
    ["name", "description", "tags", "lock"].into_iter().for_each(|key| lab.sim.set_config(500, key, HOSTILE));
    lab.sim.set_config(500, "net0", &format!("virtio=BC:24:11:00:00:01,bridge={HOSTILE}"));
    lab.sim.set_config(500, "ide2", &format!("local:iso/gone-{HOSTILE}.iso,media=cdrom"));
    lab.sim.set_pending(500, "cpu", Some(HOSTILE));
    lab.sim.add_snapshot(500, HOSTILE, Duration::from_secs(60), None);
    let upid = lab.sim.add_task(TaskSpec::ended("qmstart", 500, HOSTILE).log(HOSTILE));
    (lab, upid)
}

#[track_caller]
fn assert_inert(output: &str, place: &str) {
    assert!(output.contains("owned"), "{place} shows none of it:\n{output}");
    LIVE_PARTS.iter().for_each(|part| assert!(!output.contains(part), "{part:?} is live in {place}: {output:?}"));
}

#[test]
fn it_stays_text_in_the_output_of_commands() {
    let (lab, upid) = hostile_lab();
    let (log, explain) = (format!("log '{upid}'"), format!("explain '{upid}'"));
    let reads = ["list guests", "list storage", "list tasks", "show 500", "snapshot list 500", "doctor", "why 500"];
    for arguments in reads.into_iter().chain([log.as_str(), &explain, "unlock 500 --dry-run", "destroy 500 --dry-run"])
    {
        for format in ["table", "json"] {
            assert_inert(&lab.with_root(&format!("{arguments} -o {format}")).run().all(), arguments);
        }
    }
    lab.pvedeck("doctor -o markdown").run().says("### error: 500").never_says("owned");
    assert_eq!(lab.pvedeck("list guests -o json").run().json()[0]["name"], HOSTILE);
}

#[test]
fn an_agents_reply_stays_text() {
    let lab = Lab::with(|options| options.speed = 300.0);
    lab.sim.answer_exec("cloud-init", 1, HOSTILE);
    lab.file("spec.yaml", "{name: a, template: 9000, cloud_init: {user: ops}}");
    assert_inert(&lab.pvedeck("create -f spec.yaml --yes").run().all(), "create");
}

#[test]
fn it_stays_text_on_every_screen() {
    let (lab, _) = hostile_lab();
    let mut console = lab.with_root("").on_terminal(170, 45);
    console.wait_for("owned").keys("4").wait_for("Storage 14").keys("6").wait_for("lock");
    console.keys("5/500\r\r").wait_for("TASK ERROR: owned").keys(ESC).wait_until_gone("TASK ERROR");
    console.keys("2").wait_for("Guests 1").keys("\r").wait_for("Pending until").wait_for("日本");
    for _ in 0..6 {
        let before = console.received().len();
        console.keys("\t");
        crate::support::wait_until("the next tab is drawn", || console.received().len() > before);
    }
    console.keys("u").wait_for("qm unlock").terminate().exits(0);
    assert_inert(&console.received(), "the console");
}

#[test]
fn random_keys_and_sizes_down_to_one_cell_leave_it_running() {
    let (lab, _) = hostile_lab();
    lab.sim.inject(Fault::DeadNode("pve3".into()));
    let keys = ["j", "k", "G", "\r", "\t", "\x1b[27u", "1", "2", "3", "4", "5", "6", "?", "!", "]", " ", "o", "語"];
    let (mut console, mut random) = (lab.pvedeck("--read-only").on_terminal(80, 24), Rng::with_seed(7));
    console.wait_for("owned");
    let sizes: Vec<_> = (0..40).map(|_| (random.u16(1..60), random.u16(1..16))).collect();
    for (columns, rows) in [(1, 1), (2, 1), (1, 2)].into_iter().chain(sizes) {
        let before = console.received().len();
        console.resize(columns, rows);
        (0..5).for_each(|_| _ = console.keys(random.choice(keys).unwrap()));
        crate::support::wait_until("a frame is drawn", || console.received().len() > before);
    }
    console.resize(80, 24).wait_for("2/3 nodes").terminate().exits(0);
    assert_inert(&console.received(), "the console");
}
