//! The guards of `docs/safety.md`, in the cases that the table of all operations does not reach.

mod batches;
mod claims;
mod copies;
mod recovery;
mod volumes;

use std::process::Child;
use std::sync::{Arc, Mutex};

use pvedeck::sim::Request;

use crate::support::{Lab, Pvedeck, wait_until};

/// Kills the command as this write arrives, which then runs unheard of, and waits for the cluster's tasks.
fn kill_at(lab: &Lab, command: Pvedeck, is_it: impl Fn(&Request) -> bool + Send + 'static) {
    let child = Arc::new(Mutex::new(None::<Child>));
    let (victim, mut held) = (child.clone(), child.lock().unwrap());
    lab.sim
        .before_each_write(move |write| is_it(write).then(|| victim.lock().unwrap().as_mut()?.kill().ok()).and(None));
    *held = Some(command.command().spawn().unwrap());
    drop(held);
    wait_until("it is killed", || child.lock().unwrap().as_mut().unwrap().try_wait().unwrap().is_some());
    assert_eq!(child.lock().unwrap().take().unwrap().wait().unwrap().code(), None, "the write never came");
    lab.sim.before_each_write(|_| None);
    wait_until("no task runs", || lab.sim.tasks().iter().all(|task| task.exit.is_some()));
}

fn unfinished(lab: &Lab) -> Option<String> {
    let history = lab.pvedeck("history -o json").run().exits(0).json();
    let entry = history.as_array().unwrap().iter().find(|entry| entry["unfinished"] == true)?;
    Some(entry["id"].as_str().unwrap().into())
}

fn volumes(lab: &Lab) -> Vec<(String, String)> {
    lab.sim.volumes().into_iter().map(|volume| (volume.node, volume.volid)).collect()
}
