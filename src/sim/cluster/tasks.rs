//! Tasks, and the lock files that processes hold.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::guest::At;
use super::worker::Worker;
use super::{Cluster, unix_time};
use crate::sim::refusal::Result;
use crate::sim::spec::KILLED;
use crate::sim::{Fault, TaskSpec};

pub struct NewJob {
    pub pid: u32,
    pub start: Box<dyn FnOnce(Worker) -> BoxFuture<'static, ()> + Send>,
}

pub struct LockFile {
    at: At,
    pid: u32,
    shared: bool,
}

#[derive(Default)]
pub struct Task {
    pub upid: String,
    pub node: usize,
    pub pid: u32,
    pub kind: String,
    pub id: String,
    pub user: String,
    pub started: i64,
    pub ended: Option<(i64, String)>,
    pub log: Vec<String>,
    pub interrupted: bool,
    /// The injected fault that will strike it.
    pub fault: Option<Fault>,
    /// It has no job behind it.
    planted: bool,
    planted_lock: Option<u32>,
}

impl Task {
    pub fn exit(&self) -> Option<&str> {
        self.ended.as_ref().map(|(_, exit)| exit.as_str())
    }

    /// The start of its process, in clock ticks since boot.
    pub fn process_start(&self) -> u32 {
        190_000 + self.pid % 1_000_000 * 37
    }
}

impl Cluster {
    /// Runs a job on the simulated clock, and returns its process id.
    pub fn start_job<F>(&mut self, job: impl FnOnce(Worker) -> F + Send + 'static) -> u32
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let pid = self.next_pid();
        self.new_jobs.push(NewJob { pid, start: Box::new(|worker| async move { job(worker).await }.boxed()) });
        pid
    }

    /// Runs a job as a task, and returns its UPID.
    pub fn start_task<F>(
        &mut self,
        (node, user): (usize, &str),
        kind: &str,
        id: impl ToString,
        job: impl FnOnce(Worker) -> F + Send + 'static,
    ) -> String
    where
        F: Future<Output = Result> + Send + 'static,
    {
        let pid = self.start_job(|worker| async move {
            let result = job(worker.clone()).await;
            let result = if result.is_ok() { worker.suffer_fault().await } else { result };
            let exit = result.map_or_else(|refusal| refusal.message.replace('\n', " "), |()| "OK".into());
            worker.with(|cluster| cluster.end_task(worker.pid, &exit));
        });
        let fault = self.strike(|fault| matches!(fault, Fault::TaskFails(k) | Fault::TaskKilled(k) if k == kind));
        let task = self.file_task(pid, (node, user), kind, id.to_string(), unix_time());
        task.fault = fault;
        task.upid.clone()
    }

    fn file_task(&mut self, pid: u32, (node, user): (usize, &str), kind: &str, id: String, started: i64) -> &mut Task {
        let mut task = Task { node, pid, kind: kind.into(), id, user: user.into(), started, ..Task::default() };
        let (name, ticks) = (self.name(node), task.process_start());
        task.upid = format!("UPID:{name}:{pid:08X}:{ticks:08X}:{started:08X}:{kind}:{}:{user}:", task.id);
        self.tasks.entry(pid).or_insert(task)
    }

    pub fn add_task(&mut self, spec: TaskSpec) -> Result<String> {
        let (node, pid) = (self.node(&spec.node)?, self.next_pid());
        if let Some((vmid, lock)) = &spec.lock {
            self.guest_mut(self.locate(*vmid)?)?.config.set("lock", lock);
        }
        if let Some(vmid) = spec.holds {
            self.lock_files.push(LockFile { at: self.locate(vmid)?, pid, shared: false });
        }
        let started = unix_time() - spec.age.as_secs() as i64;
        let task = self.file_task(pid, (node, &spec.user), &spec.kind, spec.id, started);
        (task.log, task.planted, task.planted_lock) = (spec.log, true, spec.lock.map(|(vmid, _)| vmid));
        let upid = task.upid.clone();
        if let Some(exit) = spec.exit {
            self.end_task_at(pid, &exit, started + spec.duration.min(spec.age).as_secs() as i64);
        }
        Ok(upid)
    }

    pub fn task_pid(&self, upid: &str) -> Result<u32> {
        Ok(self.tasks.values().find(|task| task.upid == upid).ok_or(format!("no task {upid}"))?.pid)
    }

    pub fn log(&mut self, pid: u32, line: impl Into<String>) {
        if let Some(task) = self.tasks.get_mut(&pid) {
            task.log.push(line.into());
        }
    }

    pub fn end_task(&mut self, pid: u32, exit: &str) {
        self.end_task_at(pid, exit, unix_time());
    }

    fn end_task_at(&mut self, pid: u32, exit: &str, time: i64) {
        let Some(task) = self.tasks.get_mut(&pid).filter(|task| task.ended.is_none()) else { return };
        let exit = match task.log.iter().filter(|line| line.starts_with("WARN: ")).count() {
            warnings @ 1.. if exit == "OK" => format!("WARNINGS: {warnings}"),
            _ => exit.into(),
        };
        if exit != KILLED {
            let failed = exit != "OK" && !exit.starts_with("WARNINGS: ");
            task.log.push(format!("TASK {}{exit}", if failed { "ERROR: " } else { "" }));
            if let Some(guest) = task.planted_lock.and_then(|vmid| self.guests.get_mut(&vmid)) {
                guest.config.remove("lock");
            }
        }
        task.ended = Some((time, exit));
        self.release_lock_files(pid);
    }

    /// Sends the task a signal, which it notices at its next pause.
    pub fn interrupt(&mut self, pid: u32) {
        match self.tasks.get_mut(&pid) {
            Some(task) if task.planted => self.end_task(pid, "received interrupt"),
            Some(task) => task.interrupted = true,
            None => {}
        }
    }

    /// The process was killed, or died with its node.
    pub fn is_gone(&self, pid: u32) -> bool {
        self.tasks.get(&pid).is_some_and(|task| task.ended.is_some() || self.nodes[task.node].died.is_some())
    }

    pub fn lock_file_held(&self, at: At) -> bool {
        self.lock_files.iter().any(|held| held.at == at)
    }

    pub fn try_lock_file(&mut self, at: At, pid: u32, shared: bool) -> bool {
        let blocks = |held: &LockFile| held.at == at && held.pid != pid && !(shared && held.shared);
        let free = !self.lock_files.iter().any(blocks);
        if free {
            self.lock_files.push(LockFile { at, pid, shared });
        }
        free
    }

    pub fn release_lock_files(&mut self, pid: u32) {
        self.lock_files.retain(|held| held.pid != pid);
    }
}
