use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::{Item, ItemState, Job};
use crate::model::{Target, TaskId, between};
use crate::service::Batch;
use crate::tui::command::JobId;
use crate::tui::event::Effect;

/// How many ended jobs can still be brought back.
const KEPT: usize = 20;
const SAMPLE_LAG: Duration = Duration::from_secs(20);

/// The jobs of this run of the console, oldest first. They outlive their dialogs.
#[derive(Default)]
pub struct Jobs {
    jobs: Vec<Job>,
    last: JobId,
}

impl Jobs {
    pub fn get(&self, id: JobId) -> Option<&Job> {
        self.jobs.iter().find(|job| job.id == id)
    }

    pub fn get_mut(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.id == id)
    }

    /// Those that were confirmed, newest first.
    pub fn started(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().rev().filter(|job| job.started.is_some())
    }

    pub fn running(&self) -> impl Iterator<Item = &Job> {
        self.started().filter(|job| job.is_running())
    }

    /// How far a task is, if one of our own plans is following it.
    pub fn fraction_of(&self, task: &TaskId) -> Option<f64> {
        self.running().flat_map(|job| &job.items).find(|item| item.task.as_ref() == Some(task))?.fraction
    }

    /// Whether one of our plans changed it so lately that the server's samples may not show it yet.
    pub fn just_changed(&self, target: &Target, now: Timestamp) -> bool {
        let mut recent = self.started().filter(|job| job.ended.is_none_or(|ended| between(ended, now) < SAMPLE_LAG));
        recent.any(|job| job.items.iter().any(|item| item.request.target == *target && item.outcome().is_some()))
    }

    /// Adds a job and begins its checks.
    pub fn add(&mut self, title: String, items: Vec<Item>) -> (JobId, Effect) {
        let oldest = self.started().filter(|job| job.ended.is_some() && !job.watched).nth(KEPT).map(|job| job.id);
        self.jobs.retain(|job| Some(job.id) != oldest);
        self.last.0 += 1;
        let id = self.last;
        let positions: Vec<_> = (0..items.len()).filter(|at| matches!(items[*at].state, ItemState::Checking)).collect();
        let batch = match items.first().and_then(|item| item.recovers.clone()) {
            Some((entry, how)) => Batch::Recover(entry, how),
            None => Batch::of(title.clone(), positions.iter().map(|at| items[*at].request.clone()).collect()),
        };
        let cancel = CancellationToken::new();
        self.jobs.push(Job { id, title, items, cancel: cancel.clone(), positions, watched: true, ..Job::default() });
        (id, Effect::Batch(id, batch, cancel))
    }

    /// A job that is still being checked stops.
    pub fn remove(&mut self, id: JobId) {
        for mut job in self.jobs.extract_if(.., |job| job.id == id) {
            job.cancel();
        }
    }
}
