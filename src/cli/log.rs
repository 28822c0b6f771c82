use std::io::IsTerminal;
use std::time::Instant;

use super::prelude::*;
use crate::model::{TaskId, TaskState, brief};

/// How many reads in a row may fail while following.
const PATIENCE: u32 = 30;

/// The exit code is about reading the log; how the task went is its last line.
pub async fn run(upid: &str, follow: bool, global: &Global, sources: &[Source]) -> Result<Exit> {
    let (source, task) = resolve::task(sources, upid).await?;
    let printing = print(source, task, follow, global);
    // Lines that pass through a pipe may reach the terminal at any moment, and would run into the meter.
    match global.output == Format::Json || std::io::stdout().is_terminal() {
        true => waiting("Following the task", printing).await,
        false => printing.await,
    }
}

async fn print(source: &Source, task: TaskId, follow: bool, global: &Global) -> Result<Exit> {
    let (mut follower, began) = (source.follow(task.clone()), Instant::now());
    let (mut lines, mut failures) = (Vec::new(), 0);
    let state = loop {
        let update = match follower.next().await {
            Err(why) if follow && why.is_transient() && failures < PATIENCE => {
                failures += 1;
                continue;
            }
            update => update?,
        };
        failures = 0;
        let at_the_end = update.caught_up || follower.held_line().is_some();
        let done = update.is_last()
            || at_the_end && (!follow || global.timeout.is_some_and(|timeout| began.elapsed() >= timeout));
        lines.extend(
            update.lines.into_iter().chain(follower.held_line().filter(|_| done).cloned()).map(|line| line.text),
        );
        if global.output != Format::Json && !lines.drain(..).all(say) {
            return Ok(Exit::Done);
        } else if done {
            break update.state;
        }
    };
    if global.output == Format::Json {
        output::json(
            &json!({"id": task.key, "source": task.source, "status": state.word(), "error": state.failure(), "lines": lines}),
        );
    }
    match (state, global.timeout) {
        (TaskState::Running, Some(timeout)) if follow => {
            remark(format_args!("After {}, the task still runs.", brief(timeout)));
            return Ok(Exit::Failed);
        }
        (TaskState::Running, _) => remark("The task still runs; --follow waits for its end."),
        _ => {}
    }
    Ok(Exit::Done)
}
