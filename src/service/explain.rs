use std::collections::VecDeque;

use super::Source;
use crate::doctor::explain::{Verdict, explain};
use crate::doctor::live_facts;
use crate::model::{Error, GuestKey, Result, SourceId, TaskId, TaskState};

/// How much of the end of a long log is searched.
const MOST_LINES: usize = 100_000;

/// Why something failed, and what the cluster shows now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explained {
    pub verdict: Verdict,
    pub live_facts: Vec<String>,
}

impl Explained {
    /// From the text alone.
    pub async fn of_text(text: String, source: Option<&SourceId>) -> Self {
        let source = source.cloned();
        // A long log takes long enough to delay a key press.
        let verdict = tokio::task::spawn_blocking(move || explain(&text, source.as_ref())).await;
        Self { verdict: verdict.unwrap_or(Verdict::Unknown { likely_lines: Vec::new() }), live_facts: Vec::new() }
    }
}

impl Source {
    /// Reads a task's log and explains it. The task may turn out not to have failed.
    pub async fn explain_task(&self, task: &TaskId) -> Result<(TaskState, Explained)> {
        let (mut follower, mut lines) = (self.follow(task.clone()), VecDeque::new());
        let state = loop {
            let update = follower.next().await?;
            lines.extend(update.lines.iter().map(|line| line.text.raw().to_owned()));
            lines.drain(..lines.len().saturating_sub(MOST_LINES));
            if update.caught_up || follower.held_line().is_some() {
                break update.state;
            }
        };
        // A killed task's log has no closing line.
        let ending = state.failure().map(|why| format!("TASK ERROR: {}", why.raw()));
        lines.extend(ending.filter(|_| !lines.back().is_some_and(|last| last.starts_with("TASK ERROR"))));
        let explained = Explained::of_text(Vec::from(lines).join("\n"), Some(self.id())).await;
        Ok((state, self.add_live_facts(explained, self.system.guest_of_task(task)).await))
    }

    /// Explains why a plan failed, from its task's log if that is what failed.
    pub(super) async fn explain_failure(
        &self,
        why: &Error,
        task: Option<&TaskId>,
        guest: Option<GuestKey>,
    ) -> Explained {
        let mut of_task = None;
        if let Some(task) = task
            && let Ok((state, explained)) = self.explain_task(task).await
            && let Some(failure) = state.failure()
        {
            if failure.to_string() == why.message {
                return explained;
            }
            of_task = Some(explained);
        }
        let of_error = Explained::of_text(format!("TASK ERROR: {why}"), Some(self.id())).await;
        if matches!(of_error.verdict, Verdict::Known(_)) {
            return self.add_live_facts(of_error, guest).await;
        }
        // The error itself is on show already, so it is not repeated as a likely line.
        of_task.unwrap_or(Explained { verdict: Verdict::Unknown { likely_lines: Vec::new() }, ..of_error })
    }

    /// A cluster that does not answer adds nothing.
    pub async fn add_live_facts(&self, explained: Explained, guest: Option<GuestKey>) -> Explained {
        let Verdict::Known(explanation) = &explained.verdict else { return explained };
        let live_facts = self.inventory().await.map(|inventory| live_facts(explanation, guest, &inventory));
        Explained { live_facts: live_facts.unwrap_or_default(), ..explained }
    }
}
