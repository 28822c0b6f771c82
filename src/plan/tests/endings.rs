use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::script::{Bench, file, guest, new_guest, task};
use crate::model::{Danger, Error, ErrorKind, TaskState};
use crate::plan::{Ending, Sent, Verification};

fn silence() -> Error {
    Error::new(ErrorKind::NoAnswer, "no answer")
}

fn not_yet() -> crate::model::Result<Verification> {
    Ok(Verification::NotYet("it".into()))
}

#[tokio::test(start_paused = true)]
async fn done_once_each_task_has_ended_and_each_step_is_verified() {
    let bench = Bench::new();
    bench.world().task = [Ok(TaskState::Running), Err(silence()), Ok(TaskState::Ok)].into();
    let make = bench.step("make").making(new_guest(124)).answered([Sent::Task(task())]);
    let outcome =
        bench.run(bench.plan([make, bench.step("check").verified_by(|| Ok(Verification::noting("Verified.")))])).await;
    assert_eq!((outcome.ending, outcome.task, outcome.guests), (Ending::Done, Some(task()), vec![guest(124)]));
    assert_eq!(outcome.notes, ["Verified."]);
    assert_eq!((bench.entry().outcome(), bench.entry().is_unfinished()), ("done", false));
}

#[tokio::test(start_paused = true)]
async fn refused_by_a_check_it_sends_and_records_nothing() {
    let bench = Bench::new();
    let mut plan = bench.plan([bench.step("one")]);
    plan.fail("it is locked");
    assert_eq!(bench.ending(plan).await, "refused: it is locked");
    assert!(bench.writes().is_empty() && bench.journal.entries().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_not_let_in_refuses_the_plan_only_while_nothing_has_changed() {
    let bench = Bench::new();
    let denied = || bench.step("denied").answered([Sent::Refused(Error::new(ErrorKind::Denied, "no"))]);
    assert_eq!(bench.ending(bench.plan([denied()])).await, "refused: no");
    assert_eq!(bench.ending(bench.plan([bench.step("one"), denied()])).await, "failed: no");
}

#[tokio::test(start_paused = true)]
async fn a_failure_undoes_newest_first_back_to_the_last_irreversible_step() {
    let bench = Bench::new();
    let outcome = bench
        .run(bench.plan([
            bench.step("a").making(file("a")),
            bench.step("commit").danger(Danger::Irreversible),
            bench.step("b").making(file("b")),
            bench.step("c").making(file("c")).failing(),
            bench.step("never"),
        ]))
        .await;
    assert_eq!(outcome.ending.to_string(), "failed: it broke");
    assert_eq!(bench.writes(), ["a", "commit", "b", "c", "undo the new file c", "undo the new file b"]);
    assert_eq!(outcome.notes.last().unwrap(), "Left in place: the new file a.");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_fails_fails_the_plan_in_its_own_words() {
    let bench = Bench::new();
    bench.world().task = [Ok(TaskState::Failed("no space".into()))].into();
    let outcome = bench.run(bench.plan([bench.step("one").answered([Sent::Task(task())])])).await;
    assert_eq!((outcome.ending.to_string(), outcome.task), ("failed: no space".into(), Some(task())));
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_fails_leaves_the_plan_unfinished_and_says_so() {
    let bench = Bench::new();
    bench.world().undo_fault = Some(Error::failed("it is stuck"));
    let outcome = bench.run(bench.plan([bench.step("a").making(file("a")).failing()])).await;
    assert_eq!(outcome.notes[0], "Could not clean up the new file a: it is stuck");
    assert!(bench.entry().is_unfinished());
}

#[tokio::test(start_paused = true)]
async fn a_step_that_never_shows_fails_after_its_patience() {
    let (bench, began) = (Bench::new(), Instant::now());
    assert_eq!(bench.ending(bench.plan([bench.step("one").verified_by(not_yet)])).await, "failed: waited 20s for it");
    assert_eq!(began.elapsed().as_secs(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_looked_up_and_never_sent_again_or_undone() {
    let bench = Bench::new();
    let lost = || bench.step("lost").making(file("a")).answered([Sent::Unknown(silence())]);
    assert_eq!(bench.ending(bench.plan([lost()])).await, "done");
    assert_eq!(bench.ending(bench.plan([lost().failing()])).await, "outcome unknown: no answer");
    assert_eq!(bench.writes(), ["lost", "lost"]);
}

#[tokio::test(start_paused = true)]
async fn the_outcome_is_unknown_where_the_task_or_the_result_cannot_be_read() {
    let bench = Bench::new();
    let with_task = || bench.plan([bench.step("one").making(file("a")).answered([Sent::Task(task())])]);
    bench.world().task = [Err(silence())].into();
    assert_eq!(bench.ending(with_task()).await, "outcome unknown: could no longer follow task: no answer");
    bench.world().task = [Ok(TaskState::Unknown)].into();
    assert_eq!(bench.ending(with_task()).await, "outcome unknown: the task ended without a result");
    let unread = bench.plan([bench.step("one").verified_by(|| Err(silence()))]);
    assert_eq!(bench.ending(unread).await, "outcome unknown: cannot verify the step: no answer");
    assert_eq!(bench.writes(), ["one"; 3]);
}

#[tokio::test(start_paused = true)]
async fn after_the_timeout_it_is_left_running() {
    let bench = Bench { timeout: Some(Duration::from_secs(5)), ..Bench::new() };
    bench.world().task = [Ok(TaskState::Running)].into();
    let with_task = bench.plan([bench.step("one").abortable().answered([Sent::Task(task())])]);
    assert_eq!(bench.ending(with_task).await, "after 5s, the task still runs: task");
    assert_eq!(
        bench.ending(bench.plan([bench.step("two").verified_by(not_yet)])).await,
        "after 5s, still waiting for it"
    );
    assert_eq!(bench.writes(), ["one", "two"]);
}

async fn cancelled(is_abortable: bool) -> (String, Vec<String>) {
    let bench = Bench::new();
    bench.world().task = [Ok(TaskState::Running)].into();
    let step = bench.step("one").making(file("a")).answered([Sent::Task(task())]);
    let cancel = async {
        sleep(Duration::from_secs(3)).await;
        bench.cancel.cancel();
    };
    let (ending, ()) =
        tokio::join!(bench.ending(bench.plan([if is_abortable { step.abortable() } else { step }])), cancel);
    (ending, bench.writes())
}

#[tokio::test(start_paused = true)]
async fn cancelling_aborts_and_undoes_only_what_may_be_aborted() {
    let (ending, writes) = cancelled(true).await;
    assert_eq!((&*ending, &*writes.join(", ")), ("failed: cancelled", "one, abort, undo the new file a"));
    let (ending, writes) = cancelled(false).await;
    assert_eq!((&*ending, &*writes.join(", ")), ("stopped waiting; the task still runs: task", "one"));
}

#[tokio::test(start_paused = true)]
async fn cancelled_before_it_begins_it_is_refused() {
    let bench = Bench::new();
    bench.cancel.cancel();
    assert_eq!(bench.ending(bench.plan([bench.step("one")])).await, "refused: cancelled");
    assert!(bench.writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_busy_guest_and_a_lost_race_are_tried_again_up_to_their_limits() {
    for (words, limit) in [("busy", 4), ("taken", 50)] {
        for (refusals, ending) in [(limit, "done".to_owned()), (limit + 1, format!("failed: {words}"))] {
            let bench = Bench::new();
            let step = bench.step("one").answered((0..refusals).map(|_| Sent::Refused(Error::failed(words))));
            assert_eq!(bench.ending(bench.plan([step])).await, ending);
            assert_eq!(bench.writes().len(), limit + 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_cannot_be_written_stops_nothing_and_is_told() {
    let bench = Bench::new();
    std::fs::write(bench.folder.path().join("journal"), "").unwrap();
    let outcome = bench.run(bench.plan([bench.step("one")])).await;
    assert!(outcome.ending == Ending::Done && outcome.notes[0].starts_with("This plan is not in the history"));
}
