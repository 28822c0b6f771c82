use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;

use super::Cluster;
use super::guest::At;
use crate::sim::refusal::Result;
use crate::sim::spec::KILLED;
use crate::sim::{Fault, Kind};

/// A process on a node: the handle through which a request or a task sleeps and reaches the cluster.
#[derive(Clone)]
pub struct Worker {
    cluster: Arc<Mutex<Cluster>>,
    pub pid: u32,
}

pub fn lock_timeout(at: At) -> String {
    match at.kind {
        Kind::Vm => format!("can't lock file '/var/lock/qemu-server/lock-{}.conf' - got timeout", at.vmid),
        Kind::Container => format!("can't lock file '/run/lock/lxc/pve-config-{}.lock' - got timeout", at.vmid),
    }
}

impl Worker {
    pub fn new(cluster: Arc<Mutex<Cluster>>, pid: u32) -> Self {
        Self { cluster, pid }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Cluster) -> T) -> T {
        work(&mut self.cluster.lock())
    }

    pub fn log(&self, line: impl Into<String>) {
        self.with(|cluster| cluster.log(self.pid, line));
    }

    /// Lets simulated time pass, deaf to signals.
    pub async fn pause(&self, seconds: f64) {
        self.with(|cluster| cluster.sleep_for = seconds);
        let mut yielded = false;
        poll_fn(|_| if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Lets simulated time pass, unless the task is stopped.
    pub async fn wait(&self, seconds: f64) -> Result {
        let mut left = seconds;
        while left > 0.0 {
            self.pause(left.min(0.5)).await;
            left -= 0.5;
            let signalled = |cluster: &mut Cluster| cluster.tasks.get(&self.pid).is_some_and(|task| task.interrupted);
            if self.with(signalled) {
                refuse!("received interrupt");
            }
        }
        Ok(())
    }

    /// Waits, deaf to signals, until that task has ended.
    pub async fn await_task(&self, upid: &str) {
        while self.with(|cluster| cluster.task_pid(upid).is_ok_and(|pid| !cluster.is_gone(pid))) {
            self.pause(1.0).await;
        }
    }

    /// Time spent on the task's real work, which is where an injected fault strikes.
    pub async fn work(&self, seconds: f64) -> Result {
        self.wait(seconds).await?;
        self.suffer_fault().await
    }

    pub async fn suffer_fault(&self) -> Result {
        match self.with(|cluster| cluster.tasks.get_mut(&self.pid)?.fault.take()) {
            None => Ok(()),
            Some(Fault::TaskKilled(_)) => {
                self.with(|cluster| cluster.end_task(self.pid, KILLED));
                std::future::pending().await
            }
            Some(_) => refuse!("Input/output error"),
        }
    }

    /// Takes the guest's lock file until the process ends.
    pub async fn lock(&self, at: At) -> Result {
        self.lock_as(at, false).await
    }

    pub async fn lock_as(&self, at: At, shared: bool) -> Result {
        for attempt in 0..=40 {
            if self.with(|cluster| cluster.try_lock_file(at, self.pid, shared)) {
                if attempt > 0 {
                    self.log(" OK");
                }
                return Ok(());
            } else if attempt == 0 {
                self.log("trying to acquire lock...");
            }
            self.wait(0.25).await?;
        }
        Err(lock_timeout(at).into())
    }

    pub fn unlock(&self) {
        self.with(|cluster| cluster.release_lock_files(self.pid));
    }
}
