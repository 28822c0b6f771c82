use std::sync::Arc;
use std::time::Duration;

use super::Backend;
use crate::model::{LogLine, Result, TaskId, TaskState};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The lines that are new since the last update.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskUpdate {
    pub lines: Vec<LogLine>,
    pub state: TaskState,
    /// Every line written so far has been handed out. With an ended state, this is the last update.
    pub caught_up: bool,
}

impl TaskUpdate {
    pub fn is_last(&self) -> bool {
        self.caught_up && self.state != TaskState::Running
    }
}

/// Reads a task's log as it grows.
pub struct TaskFollower {
    backend: Arc<dyn Backend>,
    task: TaskId,
    /// How many lines are known to be complete.
    settled: usize,
    /// The line after those, which the task may still be writing, and whether it has been handed out.
    tail: Option<(LogLine, bool)>,
    pause: Duration,
}

impl TaskFollower {
    pub fn new(backend: Arc<dyn Backend>, task: TaskId) -> Self {
        Self { backend, task, settled: 0, tail: None, pause: Duration::ZERO }
    }

    /// Waits a little, then reads on. After an error it may be called again, and loses nothing.
    pub async fn next(&mut self) -> Result<TaskUpdate> {
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let page = self.backend.task_log(&self.task, self.settled).await?;
        let mut lines = page.lines;
        let earlier = self.tail.take().filter(|(line, _)| lines.first() == Some(line));
        let open_ended = page.state == TaskState::Running && !page.more && !lines.is_empty();
        self.settled += lines.len() - usize::from(open_ended);
        if open_ended {
            // The last line may be incomplete, so it is returned only once it is unchanged between two reads.
            let stood_still = lines.len() == 1 && earlier.is_some();
            let last = if stood_still { lines.last().cloned() } else { lines.pop() };
            self.tail = last.map(|line| (line, stood_still));
        }
        if earlier.is_some_and(|(_, handed_out)| handed_out) {
            lines.remove(0);
        }
        if page.more {
            self.pause = Duration::ZERO;
        }
        let holding = matches!(self.tail, Some((_, false)));
        Ok(TaskUpdate { lines, state: page.state, caught_up: !page.more && !holding })
    }

    /// The possibly incomplete last line, for a caller that stops following the task.
    pub fn held_line(&self) -> Option<&LogLine> {
        self.tail.as_ref().filter(|(_, handed_out)| !handed_out).map(|(line, _)| line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::script::{System, task};

    /// What each read hands out. The last update ends in a full stop.
    async fn follow(logs: &[&'static str]) -> Vec<String> {
        let system = System::default();
        system.0.lock().logs = logs.iter().copied().collect();
        let mut follower = TaskFollower::new(Arc::new(system), task());
        let mut reads = Vec::new();
        for _ in logs {
            follower.pause = Duration::ZERO;
            reads.push(follower.next().await.map_or("?".into(), |update| {
                let lines: Vec<_> = update.lines.iter().map(|line| line.text.raw()).collect();
                lines.join("|") + if update.is_last() { "." } else { "" }
            }));
        }
        reads
    }

    #[tokio::test]
    async fn a_half_written_line_is_held_back_until_it_is_whole() {
        assert_eq!(follow(&["", "a|b", "a|bcd|e", "a|bcd|e|OK"]).await, ["", "a", "bcd", "e|OK."]);
    }

    #[tokio::test]
    async fn a_last_line_that_stands_still_is_handed_out_once() {
        assert_eq!(follow(&["a", "a", "a", "a|b", "a|b|OK"]).await, ["", "a", "", "", "b|OK."]);
    }

    #[tokio::test]
    async fn an_ended_task_is_read_to_its_last_page() {
        assert_eq!(follow(&["a|b|c|d|e|OK"; 3]).await, ["a|b|c", "d|e|OK", "."]);
    }

    #[tokio::test]
    async fn a_failed_read_loses_and_repeats_nothing() {
        assert_eq!(follow(&["a|b", "?", "a|b", "?", "a|b|OK"]).await, ["a", "?", "b", "?", "OK."]);
    }
}
