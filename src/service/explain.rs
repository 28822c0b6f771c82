use std::collections::VecDeque;

use super::{Outcome, Source};
use crate::doctor::explain::{Verdict, explain};
use crate::doctor::live_facts;
use crate::model::{GuestKey, Result, SourceId, TaskId, TaskState};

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
        // A long log takes long enough to hold up a key.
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
        Ok((state, self.add_live_facts(explained, self.guest_of_task(task)).await))
    }

    /// Explains a plan that failed, from its task's log where that is what failed. `None` when it is not recognised.
    pub async fn explain_outcome(&self, outcome: &Outcome, guest: Option<GuestKey>) -> Option<Explained> {
        let super::Ending::Failed(why) = &outcome.ending else { return None };
        let of_task = match &outcome.task {
            Some(task) => self
                .explain_task(task)
                .await
                .ok()
                .filter(|(state, _)| state.failure().is_some_and(|words| words.to_string() == why.message)),
            None => None,
        };
        let explained = match of_task {
            Some((_, explained)) => explained,
            None => {
                self.add_live_facts(Explained::of_text(format!("TASK ERROR: {why}"), Some(self.id())).await, guest)
                    .await
            }
        };
        matches!(explained.verdict, Verdict::Known(_)).then_some(explained)
    }

    /// A cluster that does not answer adds nothing.
    pub async fn add_live_facts(&self, explained: Explained, guest: Option<GuestKey>) -> Explained {
        let Verdict::Known(explanation) = &explained.verdict else { return explained };
        let live_facts = self.inventory().await.map(|inventory| live_facts(explanation, guest, &inventory));
        Explained { live_facts: live_facts.unwrap_or_default(), ..explained }
    }
}
