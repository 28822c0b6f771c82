use std::collections::VecDeque;

use jiff::Timestamp;

use super::{FollowUp, JobId, PlanId};
use crate::model::{Danger, Error, Finding, LogLine, Offer, Preview, Request, TaskId, listed, percent};
use crate::service::{Ending, Entry, Outcome, Progress, Recovery};
use crate::tui::event::Effect;
use crate::tui::view::Tone;

/// How many plans of a job are checked or run together, as in the commands.
const AT_ONCE: usize = 4;
const LOG_TAIL: usize = 8;

/// One action: a plan for each of its guests.
pub struct Job {
    pub id: JobId,
    pub title: String,
    pub items: Vec<Item>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub cancelled: bool,
    /// Whether its dialog is open.
    pub watched: bool,
    /// It ended while nobody watched, and has not been opened since.
    pub unseen: bool,
}

pub enum Stage {
    Unchecked,
    Checking,
    /// It was not planned, or not started, and why.
    Skipped(Error),
    Planned,
    Running,
    Ended(Outcome),
}

pub struct Item {
    pub label: String,
    pub request: Request,
    /// The unfinished plan that it resumes or undoes, instead of planning `request` afresh.
    pub recovers: Option<(Box<Entry>, Recovery)>,
    pub stage: Stage,
    pub preview: Option<Preview>,
    /// The step that began last. What follows is about that step.
    pub step: usize,
    pub task: Option<TaskId>,
    pub fraction: Option<f64>,
    pub waiting: Option<String>,
    pub log: VecDeque<LogLine>,
    pub follow_up: FollowUp,
}

impl Item {
    pub fn new(label: String, request: Request) -> Self {
        let (stage, log, follow_up) = (Stage::Unchecked, VecDeque::new(), FollowUp::default());
        Self {
            label,
            request,
            recovers: None,
            stage,
            preview: None,
            step: 0,
            task: None,
            fraction: None,
            waiting: None,
            log,
            follow_up,
        }
    }

    pub fn fixing(mut self, finding: Option<Finding>) -> Self {
        self.follow_up.finding = finding;
        self
    }

    pub fn can_run(&self) -> bool {
        let has_work = |preview: &Preview| !preview.is_refused() && !preview.steps.is_empty();
        matches!(self.stage, Stage::Planned) && self.preview.as_ref().is_some_and(has_work)
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        if let Stage::Ended(outcome) = &self.stage { Some(outcome) } else { None }
    }

    pub fn is_done(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.ending == Ending::Done)
    }

    pub fn offers(&self) -> &[Offer] {
        match (&self.stage, &self.preview) {
            (Stage::Ended(outcome), _) => &outcome.offers,
            (Stage::Planned, Some(preview)) => &preview.offers,
            _ => &[],
        }
    }

    pub(super) fn advance(&mut self, progress: Progress) {
        match progress {
            Progress::Step(step) => {
                (self.step, self.fraction, self.waiting) = (step, None, None);
                self.log.clear();
            }
            Progress::Task(task) => self.task = Some(task),
            Progress::Fraction(fraction) => (self.fraction, self.waiting) = (Some(fraction), None),
            Progress::Waiting(what) => self.waiting = Some(what),
            Progress::Undoing(what) => self.waiting = Some(format!("removing {what}")),
            Progress::Log(lines) => {
                if lines.iter().any(|line| line.progress.is_none()) {
                    self.waiting = None;
                }
                // The bar stands for the lines that only report progress.
                self.log.extend(lines.into_iter().filter(|line| line.progress.is_none()));
                self.log.drain(..self.log.len().saturating_sub(LOG_TAIL));
            }
        }
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.started.is_some() && self.ended.is_none()
    }

    pub fn is_checking(&self) -> bool {
        self.items.iter().any(|item| matches!(item.stage, Stage::Unchecked | Stage::Checking))
    }

    pub fn can_run(&self) -> bool {
        self.started.is_none() && !self.is_checking() && self.items.iter().any(Item::can_run)
    }

    pub fn danger(&self) -> Danger {
        self.items.iter().filter_map(|item| item.preview.as_ref()).map(Preview::danger).max().unwrap_or_default()
    }

    /// How it stands once started, in a few words.
    pub fn status(&self) -> (Tone, String) {
        let count = |test: fn(&Item) -> bool| self.items.iter().filter(|item| test(item)).count();
        let (done, ended) = (count(Item::is_done), count(|item| item.outcome().is_some()));
        if let [item] = self.items.as_slice() {
            return match item.outcome() {
                Some(outcome) => (tone_of(&outcome.ending), outcome.ending.to_string()),
                None => (Tone::Warning, item.fraction.map_or("running".into(), percent)),
            };
        }
        let left = count(|item| item.can_run() || matches!(item.stage, Stage::Running));
        let skipped = self.items.len() - ended - left;
        let parts = [(done, "done"), (ended - done, "not done"), (left, "to go"), (skipped, "skipped")];
        let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        let tone = match () {
            () if done < ended => Tone::Bad,
            () if done < self.items.len() => Tone::Warning,
            () => Tone::Good,
        };
        (tone, listed(parts))
    }

    /// Begins the checks or the runs whose turn has come.
    pub(super) fn proceed(&mut self, now: Timestamp) -> Vec<Effect> {
        let mut busy = self.items.iter().filter(|item| matches!(item.stage, Stage::Checking | Stage::Running)).count();
        let mut effects = Vec::new();
        for (index, item) in self.items.iter_mut().enumerate() {
            let plan = PlanId { job: self.id, index };
            if busy >= AT_ONCE {
                break;
            } else if matches!(item.stage, Stage::Unchecked) {
                item.stage = Stage::Checking;
                effects.push(match item.recovers.clone() {
                    Some((entry, how)) => Effect::Recover(plan, entry, how),
                    None => Effect::Plan(plan, item.request.clone()),
                });
            } else if self.started.is_some() && item.can_run() {
                item.stage = Stage::Running;
                effects.push(Effect::Run(plan));
            } else {
                continue;
            }
            busy += 1;
        }
        if busy == 0 && self.is_running() {
            (self.ended, self.unseen) = (Some(now), !self.watched);
            effects.push(Effect::Forget(self.id));
        }
        effects
    }
}

pub fn tone_of(ending: &Ending) -> Tone {
    match ending {
        Ending::Done => Tone::Good,
        Ending::StillRunning(_) | Ending::Unknown(_) => Tone::Warning,
        Ending::Refused(_) | Ending::Failed(_) => Tone::Bad,
    }
}
