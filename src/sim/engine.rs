//! The simulated clock, and the jobs that run on it.
//!
//! Requests and tasks are futures, polled here in the order of their simulated deadlines. So neither the speed, a jump
//! of the clock nor a busy machine changes what happens first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::cluster::Cluster;
use super::cluster::worker::Worker;

pub struct Engine {
    cluster: Arc<Mutex<Cluster>>,
    agenda: Mutex<Agenda>,
    changed: Notify,
    started: Instant,
    speed: f64,
}

#[derive(Default)]
struct Agenda {
    /// By simulated microsecond, then process id.
    jobs: BTreeMap<(u64, u32), BoxFuture<'static, ()>>,
    jumped: f64,
}

fn micros(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}

impl Engine {
    pub fn new(cluster: Cluster, speed: f64) -> Self {
        let cluster = Arc::new(Mutex::new(cluster));
        Self { cluster, agenda: Mutex::default(), changed: Notify::new(), started: Instant::now(), speed }
    }

    /// Works on the cluster as it is at this instant.
    pub fn with<T>(&self, work: impl FnOnce(&mut Cluster) -> T) -> T {
        let mut agenda = self.agenda.lock();
        let now = self.now(&agenda);
        self.run_until(&mut agenda, now);
        let result = work(&mut self.cluster.lock());
        self.run_until(&mut agenda, now);
        self.changed.notify_one();
        result
    }

    pub fn advance(&self, by: Duration) {
        self.agenda.lock().jumped += by.as_secs_f64();
        self.with(|cluster| cluster.access.age_tickets(by));
    }

    /// Runs jobs as they fall due.
    pub async fn drive(&self) {
        loop {
            let wait = {
                let mut agenda = self.agenda.lock();
                let now = self.now(&agenda);
                self.run_until(&mut agenda, now);
                agenda.jobs.keys().next().map_or(60.0, |(due, _)| (due - now) as f64 / 1e6 / self.speed)
            };
            let _ = tokio::time::timeout(Duration::from_secs_f64(wait), self.changed.notified()).await;
        }
    }

    fn now(&self, agenda: &Agenda) -> u64 {
        micros(self.started.elapsed().as_secs_f64() * self.speed + agenda.jumped)
    }

    fn run_until(&self, agenda: &mut Agenda, end: u64) {
        loop {
            let mut cluster = self.cluster.lock();
            for job in std::mem::take(&mut cluster.new_jobs) {
                let worker = Worker::new(self.cluster.clone(), job.pid);
                agenda.jobs.insert((micros(cluster.now), job.pid), (job.start)(worker));
            }
            let Some(next) = agenda.jobs.first_entry().filter(|next| next.key().0 <= end) else {
                return cluster.move_clock(end as f64 / 1e6);
            };
            let ((due, pid), mut job) = next.remove_entry();
            cluster.move_clock(due as f64 / 1e6);
            if cluster.is_gone(pid) {
                continue;
            }
            drop(cluster);
            let pending = job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending();
            let mut cluster = self.cluster.lock();
            if pending {
                agenda.jobs.insert((due + micros(cluster.sleep_for).max(1), pid), job);
            } else {
                cluster.release_lock_files(pid);
            }
        }
    }
}
