//! Whatever stops a creation, the end is a whole guest or nothing, and no other guest is touched.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::{Arc, Mutex};

use pvedeck::sim::{Fault, GuestSpec, Request};

use super::{Everything, create, everything, everything_but, lab};
use crate::support::{Lab, qcow2, wait_until};

const SEEDED: &str = "name: a, image: disk.qcow2, disk: 4G, cloud_init: {user: ops}";
const TEMPLATE: &str = "name: a, image: disk.qcow2, disk: 4G, agent: true, as_template: true";
const CLONE: &str = "name: a, template: 9002, disk: 12G, vlan: 5, cloud_init: {user: ops}";
const CONTAINER: &str = "name: a, ostemplate: local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst";

fn stocked_lab() -> (Lab, Everything) {
    let lab = lab();
    lab.file("disk.qcow2", qcow2(1 << 30));
    let before = everything(&lab);
    (lab, before)
}

/// Calls `strike` on the write with this index.
fn at_write(lab: &Lab, index: usize, mut strike: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
    let mut writes = 0..;
    lab.sim.before_each_write(move |write| {
        let counts = !write.path.ends_with("/ping") && !write.path.ends_with("/ticket");
        (counts && writes.next() == Some(index)).then(|| strike(write))?
    });
}

fn unfinished(lab: &Lab) -> Option<String> {
    let history = lab.pvedeck("history -o json").run().exits(0).json();
    let entry = history.as_array().unwrap().iter().find(|entry| entry["unfinished"] == true)?;
    Some(entry["id"].as_str().unwrap().into())
}

#[track_caller]
fn assert_whole(lab: &Lab, before: &Everything, spec: &str) {
    let guest = lab.guest(124);
    let disk = guest.config.get("scsi0").or(guest.config.get("rootfs")).unwrap();
    assert!(["size=4G", "size=12G", "size=8G"].iter().any(|size| disk.contains(size)), "{guest:?}");
    assert!(!guest.config.contains_key("lock") && !guest.config.values().any(|value| value.contains("seed-")));
    assert!(if spec == TEMPLATE { disk.contains("base-") } else { guest.status == "running" }, "{guest:?}");
    assert_eq!((&everything_but(lab, 124), unfinished(lab)), (before, None));
}

/// Runs it undisturbed, and gives the types of its tasks, and how many writes and steps it has.
fn rehearse(spec: &str) -> (Vec<String>, usize, usize) {
    let (lab, before) = stocked_lab();
    let old_tasks = lab.sim.tasks().len();
    let ran = create(&lab, spec).run().exits(0);
    assert_whole(&lab, &before, spec);
    let tasks = lab.sim.tasks().split_off(old_tasks).into_iter().map(|task| task.kind).collect();
    // A write that was sent again may be needed only once next time.
    let mut writes = lab.writes();
    writes.dedup();
    (tasks, writes.len(), ran.stderr.lines().filter(|line| line.starts_with('[')).count())
}

fn fail_each_step(spec: &str) {
    let (tasks, writes, _) = rehearse(spec);
    // Removing the staged image is the one step that may fail without failing the plan.
    let is_optional = |ran: &crate::support::Ran| ran.all().contains("which is not needed");
    let check = |lab: &Lab, before: &Everything| {
        let ran = create(lab, spec).env("PVEDECK_ROOT_PASSWORD", lab.sim.root_password()).run();
        assert_eq!(lab.sim.faults(), [], "the fault never struck");
        println!("{}", ran.all());
        match unfinished(lab) {
            // The API cannot unlock the husk of a container.
            Some(id) if ran.all().contains("pvedeck unlock") && spec == CONTAINER => {
                lab.sim.remove_config(124, "lock");
                lab.pvedeck(&format!("history --undo {id} --yes")).run().exits(0);
                assert_eq!(&everything(lab), before);
            }
            Some(id) => {
                ran.exits(1).says("Left in place: the new guest");
                assert_eq!(lab.guest(124).status, "running");
                lab.pvedeck(&format!("history --resume {id} --yes")).run().exits(0);
                assert_whole(lab, before, spec);
            }
            None if is_optional(&ran) => assert_eq!(everything_but(lab, 124).guests, before.guests),
            None if ran.code == Some(0) => assert_whole(lab, before, spec),
            None => assert_eq!(&everything(lab), before),
        }
    };
    for index in 0..writes {
        let (lab, before) = stocked_lab();
        at_write(&lab, index, |write| Some(Fault::RefusedWrite(write.method.clone())));
        check(&lab, &before);
    }
    for kind in std::collections::BTreeSet::from_iter(tasks) {
        for fault in [Fault::TaskFails(kind.clone()), Fault::TaskKilled(kind)] {
            let (lab, before) = stocked_lab();
            lab.sim.inject(fault);
            check(&lab, &before);
        }
    }
}

fn take_up(lab: &Lab, before: &Everything, spec: &str, resume: bool) {
    match unfinished(lab) {
        // It had either not begun, or just ended.
        None if lab.sim.guest(124).is_none() => assert_eq!(&everything(lab), before),
        None => assert_whole(lab, before, spec),
        Some(id) if resume => {
            lab.pvedeck("list nodes").run().exits(0).says(&format!("history --resume {id}"));
            create(lab, spec).run().exits(0).says("Resume: Create a");
            assert_whole(lab, before, spec);
        }
        Some(id) => {
            lab.pvedeck(&format!("history --undo {id} --yes")).run().exits(0);
            wait_until("no task runs", || lab.sim.tasks().iter().all(|task| task.exit.is_some()));
            assert_eq!((&everything(lab), unfinished(lab)), (before, None));
        }
    }
}

/// As each write arrives, so that it runs unheard of; and as each step begins.
fn kill_at_each_step(spec: &str, resume: bool) {
    let (_, writes, steps) = rehearse(spec);
    for index in 0..writes {
        let (lab, before) = stocked_lab();
        let child = Arc::new(Mutex::new(None::<Child>));
        let (victim, mut held) = (child.clone(), child.lock().unwrap());
        at_write(&lab, index, move |_| victim.lock().unwrap().as_mut()?.kill().ok().and(None));
        *held = Some(create(&lab, spec).command().spawn().unwrap());
        drop(held);
        wait_until("it is killed", || child.lock().unwrap().as_mut().unwrap().try_wait().unwrap().is_some());
        println!("killed at write {index}: {:?}", lab.writes().last());
        assert!(unfinished(&lab).is_some());
        take_up(&lab, &before, spec, resume);
    }
    for step in 1..=steps {
        let (lab, before) = stocked_lab();
        let mut child = create(&lab, spec).command().spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        println!("killed at {}", lines.find(|line| line.starts_with(&format!("[{step}/"))).unwrap());
        child.kill().and_then(|()| child.wait()).unwrap();
        take_up(&lab, &before, spec, resume);
    }
}

macro_rules! for_each_spec {
    ($($module:ident: $spec:ident),*) => {$(
        mod $module {
            #[test]
            fn each_step_fails_in_turn() {
                super::fail_each_step(super::$spec);
            }

            #[test]
            fn killed_at_each_step_it_is_resumed() {
                super::kill_at_each_step(super::$spec, true);
            }

            #[test]
            fn killed_at_each_step_it_is_undone() {
                super::kill_at_each_step(super::$spec, false);
            }
        }
    )*};
}

for_each_spec!(image: SEEDED, template: TEMPLATE, clone: CLONE, container: CONTAINER);

#[test]
fn undo_leaves_alone_a_guest_that_has_since_got_the_vmid() {
    let (lab, _) = stocked_lab();
    lab.sim.inject(Fault::RefusedWrite("DELETE /nodes".into()));
    lab.sim.inject(Fault::TaskFails("qmstart".into()));
    create(&lab, CLONE).run().exits(1).says("Could not clean up the new guest 124");
    lab.sim.add_guest(GuestSpec::vm(124, "name: a\nscsi0: local-lvm:vm-124-disk-0,size=8G").running());
    let (before, id) = (everything(&lab), unfinished(&lab).unwrap());
    lab.pvedeck(&format!("history --resume {id} --yes")).run().exits(4).says("has been taken");
    lab.pvedeck(&format!("history --undo {id} --yes")).run().exits(0).says("someone else's");
    assert_eq!((everything(&lab), unfinished(&lab)), (before, None));
}

#[test]
fn ctrl_c_takes_back_a_guest_that_has_not_started() {
    let (lab, before) = stocked_lab();
    let (arrived, resize) = std::sync::mpsc::channel();
    let (go_on, allowed) = std::sync::mpsc::channel::<()>();
    lab.sim.before_each_write(move |write| {
        write.path.ends_with("/resize").then(|| (arrived.send(()), allowed.recv())).and(None)
    });
    let mut terminal = create(&lab, SEEDED).on_terminal(200, 100);
    resize.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    terminal.keys("\x03").wait_for("Cancelling");
    drop(go_on);
    terminal.exits(1).wait_for("Removed the new guest");
    assert_eq!(everything(&lab), before);
}

#[test]
fn an_upload_that_the_server_drops_is_sent_again() {
    for fault in [Fault::DroppedWrite, Fault::LostReply] {
        let (lab, before) = stocked_lab();
        lab.sim.inject(fault("/upload".into()));
        create(&lab, SEEDED).run().exits(0).says("sending it again");
        assert_whole(&lab, &before, SEEDED);
    }
}
