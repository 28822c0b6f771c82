//! Plans under seeded random faults. Whatever strikes, nothing is lost, done twice, or left behind unsaid.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use pvedeck::sim::{Fault, GuestView, Request};

use crate::support::{Lab, wait_until};

const SPEC: &str = "{name: a, image: local:import/cloud.qcow2, disk: 4G}";

struct Case {
    command: &'static str,
    /// The one guest that it may make, change or remove.
    vmid: u32,
    tasks: &'static [&'static str],
    is_done: fn(Option<&GuestView>) -> bool,
}

fn has(guest: Option<&GuestView>, key: &str, part: &str) -> bool {
    guest.and_then(|guest| guest.config.get(key)).is_some_and(|value| value.contains(part))
}

const CASES: [Case; 7] = [
    Case { command: "start 101", vmid: 101, tasks: &["qmstart"], is_done: |it| it.unwrap().status == "running" },
    Case { command: "template 101", vmid: 101, tasks: &["qmtemplate"], is_done: |it| has(it, "scsi0", "base-") },
    Case { command: "destroy 123", vmid: 123, tasks: &["qmdestroy"], is_done: |it| it.is_none() },
    Case {
        command: "import-disk 101 local:import/cloud.qcow2 --storage local-lvm --size 4G",
        vmid: 101,
        tasks: &["qmconfig", "resize"],
        is_done: |it| has(it, "scsi1", "size=4G") && !has(it, "scsi2", ""),
    },
    Case { command: "clone 9002 --name a", vmid: 124, tasks: &["qmclone"], is_done: |it| has(it, "scsi0", "linstor") },
    Case {
        command: "clone 101 --name a --node pve2",
        vmid: 124,
        tasks: &["qmclone", "qmigrate"],
        is_done: |it| it.is_some_and(|it| it.node == "pve2"),
    },
    Case {
        command: "create -f spec.yaml",
        vmid: 124,
        tasks: &["qmcreate", "resize", "qmstart"],
        is_done: |it| has(it, "scsi0", "size=4G") && it.unwrap().status == "running",
    },
];

fn guests(lab: &Lab) -> BTreeMap<u32, GuestView> {
    lab.sim.vmids().into_iter().map(|vmid| (vmid, lab.guest(vmid))).collect()
}

fn volumes(lab: &Lab) -> BTreeSet<(String, String)> {
    // Converting to a template renames a volume.
    lab.sim.volumes().into_iter().map(|volume| (volume.node, volume.volid.replace("base-", "vm-"))).collect()
}

/// Returns the writes whose replies it has lost so far.
fn unleash(lab: &Lab, case: &Case, mut random: Rng) -> Arc<Mutex<Vec<Request>>> {
    if random.bool() {
        let doom = random.choice([Fault::TaskFails, Fault::TaskKilled]).unwrap();
        lab.sim.inject(doom(random.choice(case.tasks).unwrap().to_string()));
    }
    let lost = Arc::new(Mutex::new(Vec::new()));
    let record = lost.clone();
    lab.sim.before_each_write(move |write| match random.u8(..6) {
        _ if write.path.ends_with("/ping") || write.path.ends_with("/ticket") => None,
        0 => Some(Fault::RefusedWrite(write.method.clone())),
        1 | 2 => {
            record.lock().unwrap().push(write.clone());
            Some(Fault::LostReply(write.method.clone()))
        }
        _ => None,
    });
    lost
}

/// Returns whether the plan succeeded.
fn run(seed: u64) -> bool {
    let (case, lab) = (&CASES[seed as usize % CASES.len()], Lab::with(|options| options.speed = 300.0));
    lab.file("spec.yaml", SPEC);
    let (mut guests_before, volumes_before) = (guests(&lab), volumes(&lab));
    let lost = unleash(&lab, case, Rng::with_seed(seed));
    let ran = lab.with_root(&format!("{} --yes --timeout 4s", case.command)).run();
    wait_until("no task runs", || lab.sim.tasks().iter().all(|task| task.exit.is_some()));
    let (mut guests_after, volumes_after, said) = (guests(&lab), volumes(&lab), ran.all());
    println!("seed {seed}, {}, with the replies lost to {:?}:\n{said}", case.command, lost.lock().unwrap());

    let (was, is) = (guests_before.remove(&case.vmid), guests_after.remove(&case.vmid));
    assert_eq!(guests_after, guests_before, "seed {seed}: another guest was made or changed");
    let may_go = |volid: &str| case.command.starts_with("destroy") && volid.contains(&format!("-{}-", case.vmid));
    assert!(volumes_before.difference(&volumes_after).all(|(_, volid)| may_go(volid)), "seed {seed}: a volume is lost");
    for write in lost.lock().unwrap().iter() {
        assert_eq!(lab.writes().iter().filter(|sent| *sent == write).count(), 1, "seed {seed}: sent again: {write:?}");
    }

    let blames_lost_reply = |line: &str| line.contains("Could not clean up") && line.contains("no answer from");
    assert!(is.is_some() || !said.lines().any(blames_lost_reply), "seed {seed}: it is gone, but said to be left");
    let new_volumes: Vec<_> = volumes_after.difference(&volumes_before).map(|(_, volid)| volid).collect();
    let is_attached = |volid: &&String| is.iter().flat_map(|it| it.config.values()).any(|value| value.contains(*volid));
    let is_locked = has(is.as_ref(), "lock", "");
    match ran.code {
        Some(0) => {
            assert!((case.is_done)(is.as_ref()) && !is_locked && new_volumes.iter().all(is_attached), "seed {seed}")
        }
        Some(1 | 4) if is_locked || !new_volumes.is_empty() || was.is_some() != is.is_some() => {
            let owns_up = ["Left in place", "outcome unknown", "still runs", "pvedeck unlock", "pvedeck doctor"];
            assert!(
                owns_up.iter().any(|words| said.contains(words)),
                "seed {seed}: left unsaid: {is:?} {new_volumes:?}"
            );
        }
        code => assert!(matches!(code, Some(1 | 4)), "seed {seed}: exited with {code:?}"),
    }
    ran.code == Some(0)
}

#[test]
fn an_undo_whose_replies_are_lost_is_looked_up_too() {
    for (case, task) in [(&CASES[3], "resize"), (&CASES[6], "qmstart")] {
        let lab = Lab::with(|options| options.speed = 300.0);
        lab.file("spec.yaml", SPEC);
        let before = (guests(&lab), volumes(&lab));
        lab.sim.inject(Fault::TaskFails(task.into()));
        lab.sim.before_each_write(|write| {
            let undoes = write.method == "DELETE" || write.param("force").is_some();
            undoes.then(|| Fault::LostReply(write.method.clone()))
        });
        lab.pvedeck(&format!("{} --yes", case.command)).run().exits(1).says("Removed").never_says("Left in place");
        assert_eq!((guests(&lab), volumes(&lab)), before);
    }
}

/// `PVEDECK_TEST_SEEDS` runs more.
#[test]
fn nothing_is_lost_done_twice_or_left_unsaid() {
    let seeds = std::env::var("PVEDECK_TEST_SEEDS").map_or(35, |count| count.parse().unwrap());
    let lane = |lane| (lane..seeds).step_by(5).map(run).collect::<Vec<_>>();
    let successes: BTreeSet<bool> = std::thread::scope(|scope| {
        let lanes: Vec<_> = (0..5).map(|number| scope.spawn(move || lane(number))).collect();
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    assert_eq!(successes.len(), 2, "the faults should stop some plans, and not all");
}
