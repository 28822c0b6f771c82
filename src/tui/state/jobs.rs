use std::time::Duration;

use jiff::Timestamp;

use super::{Item, Job, Stage};
use crate::model::{Error, Request, Target, TaskId, between};
use crate::tui::event::{Effect, PlanEvent};

/// How many ended jobs can still be brought back.
const KEPT: usize = 20;
const SAMPLE_LAG: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct JobId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlanId {
    pub job: JobId,
    pub index: usize,
}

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
    pub fn add(&mut self, title: String, items: Vec<Item>, now: Timestamp) -> (JobId, Vec<Effect>) {
        let oldest = self.started().filter(|job| job.ended.is_some() && !job.watched).nth(KEPT).map(|job| job.id);
        self.jobs.retain(|job| Some(job.id) != oldest);
        self.last.0 += 1;
        let id = self.last;
        let mut job =
            Job { id, title, items, started: None, ended: None, cancelled: false, watched: true, unseen: false };
        let effects = job.proceed(now);
        self.jobs.push(job);
        (id, effects)
    }

    pub fn remove(&mut self, id: JobId) {
        self.jobs.retain(|job| job.id != id);
    }

    pub fn start(&mut self, id: JobId, now: Timestamp) -> Vec<Effect> {
        let Some(job) = self.get_mut(id).filter(|job| job.can_run()) else { return Vec::new() };
        job.started = Some(now);
        job.proceed(now)
    }

    /// Stops the plans that run, and starts no more.
    pub fn cancel(&mut self, id: JobId) -> Vec<Effect> {
        let Some(job) = self.get_mut(id).filter(|job| job.is_running()) else { return Vec::new() };
        job.cancelled = true;
        for item in job.items.iter_mut().filter(|item| item.can_run()) {
            item.stage = Stage::Skipped(Error::refused("cancelled before it began"));
        }
        vec![Effect::Cancel(id)]
    }

    pub fn update(&mut self, plan: PlanId, event: PlanEvent, now: Timestamp) -> Vec<Effect> {
        let Some(job) = self.get_mut(plan.job) else { return vec![Effect::Forget(plan.job)] };
        let alone = job.items.len() == 1;
        let Some(item) = job.items.get_mut(plan.index) else { return Vec::new() };
        let mut effects = Vec::new();
        match event {
            PlanEvent::Expanded(requests) => {
                let label = |request: &Request| request.part.as_ref().map(|part| part.label.clone());
                let mut parts = requests.into_iter().map(|part| Item::new(label(&part).unwrap_or_default(), part));
                // The rest go last, since other items' plans are known by their place.
                match parts.next() {
                    Some(first) => *item = first,
                    None => item.stage = Stage::Skipped(Error::refused("there is nothing to do")),
                }
                job.items.extend(parts);
            }
            PlanEvent::Planned(Ok(preview)) => {
                if alone {
                    job.title.clone_from(&preview.title);
                }
                (item.stage, item.preview) = (Stage::Planned, Some(preview));
            }
            PlanEvent::Planned(Err(why)) => item.stage = Stage::Skipped(why),
            PlanEvent::Progress(progress) => item.advance(progress),
            PlanEvent::Ended(outcome) => {
                effects.push(Effect::Refresh(Some(item.request.target.source().clone())));
                item.task.clone_from(&outcome.task);
                item.stage = Stage::Ended(outcome);
            }
        }
        effects.extend(job.proceed(now));
        effects
    }
}
