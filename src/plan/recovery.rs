//! Plans that take up an unfinished entry of the journal.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;

use super::{Backend, Context, Entry, Look, Made, Permit, Plan, Sent, Step, Undone};
use crate::model::{Danger, Error, Result, StepAbout, TaskId, TaskState, escaped};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    Resume,
    Undo,
}

impl Plan {
    /// Turns the plan of an entry's `resume` request into one that goes on from the entry.
    pub fn resuming(mut self, entry: &Entry) -> Self {
        self.retitle(format!("Resume: {}", escaped(&entry.header.title)));
        self.say("What is already done is verified, and not done again.");
        self.continues = Some((entry.clone(), Recovery::Resume));
        self
    }

    pub fn undoing(entry: &Entry, backend: &Arc<dyn Backend>) -> Self {
        let mut plan = Self::new(&entry.undo_request(), format!("Undo: {}", escaped(&entry.header.title)));
        plan.say("Each thing is first proven to be this plan's. What is not is left alone.");
        if entry.state.kept > 0 {
            plan.warn("the plan had gone past the point where a failure is undone, so this may lose data");
        }
        if let Some(task) = entry.state.task.clone() {
            plan.step(Abort { backend: backend.clone(), task });
        }
        for made in entry.state.made.iter().rev().cloned() {
            plan.step(TakeBack { backend: backend.clone(), made, undone: OnceLock::new() });
        }
        plan.continues = Some((entry.clone(), Recovery::Undo));
        plan
    }
}

struct Abort {
    backend: Arc<dyn Backend>,
    task: TaskId,
}

impl Abort {
    /// A task that the server has forgotten is long over.
    async fn still_runs(&self) -> Result<bool> {
        match self.backend.task_log(&self.task, 0).await {
            Ok(page) => Ok(page.state == TaskState::Running),
            Err(why) if why.is_passing() => Err(why),
            Err(_) => Ok(false),
        }
    }
}

#[async_trait]
impl Step for Abort {
    fn about(&self) -> StepAbout {
        StepAbout::new("Stop its last task, if that still runs")
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match self.still_runs().await {
            Ok(true) => self.backend.abort_task(&self.task, permit).await,
            Ok(false) => Sent::Done,
            Err(why) => Sent::Refused(why),
        }
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        Ok(if self.still_runs().await? { Look::NotYet("the task to end".into()) } else { Look::done() })
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(60)
    }
}

struct TakeBack {
    backend: Arc<dyn Backend>,
    made: Made,
    undone: OnceLock<Undone>,
}

#[async_trait]
impl Step for TakeBack {
    fn about(&self) -> StepAbout {
        let holds_data = matches!(self.made, Made::Guest { .. } | Made::Disk { .. });
        let danger = if holds_data { Danger::Destroys } else { Danger::Ordinary };
        StepAbout::new(format!("Take back {}", self.made)).danger(danger)
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match self.backend.undo(&self.made, permit).await {
            Ok(undone) => {
                self.undone.get_or_init(|| undone);
                Sent::Done
            }
            Err(why) => Sent::Refused(Error::failed(format!("cannot take back {}: {why}", self.made))),
        }
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        let note = self.undone.get().and_then(|undone| undone.note(&self.made));
        let note = note
            .unwrap_or_else(|| format!("Nothing is left of {}; whatever has its id now is someone else's.", self.made));
        Ok(Look::Removed { made: self.made.clone(), note: Some(note) })
    }
}
