use jiff::SignedDuration;

use super::script::{Bench, Change, World, guest, new_guest, task};
use crate::model::{Aspect, Error, ErrorKind, GuestStatus, TaskState, WriteEffect};
use crate::plan::{Entry, Plan, Sent, Touch};

fn rename(world: &mut World) {
    world.change(124, |state| state.with_value(Aspect::Name, Some("prod")));
}

fn start(world: &mut World) {
    world.change(124, |state| state.with_power(&GuestStatus::Running));
}

fn start_and_stop(world: &mut World) {
    world.guests.get_mut(&124).unwrap().starts.insert("a start".into());
}

/// Makes the guest 124, and loses sight of the next write to it.
async fn interrupted(effect: WriteEffect, deed: fn(&mut World)) -> Bench {
    let bench = Bench::new();
    bench.world().task = [Ok(TaskState::Unknown)].into();
    let change = bench.step("change").touching(Touch::Guest(guest(124).key)).with_effect(effect).doing(deed);
    bench
        .run(bench.bare_plan([bench.step("make").making(new_guest(124)), change.answered([Sent::Task(task())])]))
        .await;
    bench.world().writes.clear();
    assert!(bench.entry().is_unfinished());
    bench
}

async fn undo(bench: &Bench) -> Plan {
    Plan::undoing(&bench.entry(), &bench.backend()).await
}

#[tokio::test(start_paused = true)]
async fn an_undo_names_what_it_removes_and_allows_for_the_write_that_was_under_way() {
    let bench = interrupted(WriteEffect::Whole(Aspect::Power), start).await;
    let plan = undo(&bench).await;
    assert_eq!(plan.preview().summary, ["Destroys 124 app on pve1.", "Deletes local:disk."]);
    assert_eq!(bench.ending(plan).await, "done");
    assert_eq!((bench.writes(), bench.entry().outcome()), (vec!["undo the new guest 124".into()], "undone"));
}

#[tokio::test(start_paused = true)]
async fn undo_and_resume_refuse_a_guest_that_has_gone_into_use_before_or_at_the_question() {
    let snapshot = |world: &mut World| {
        world.change(124, |state| state.with_entries(Aspect::Snapshots, [("before".into(), "now".into())]));
    };
    let uses: [(Change, &str); 4] = [
        (rename, "renamed to prod"),
        (start, "it has been started"),
        (start_and_stop, "it has been started"),
        (snapshot, "before added"),
    ];
    for (deed, words) in uses {
        let bench = interrupted(WriteEffect::Entry(Aspect::Settings, "cores".into()), |_| {}).await;
        let resume = async || bench.bare_plan([bench.step("rest")]).resuming(&bench.entry(), &bench.backend()).await;
        let shown = undo(&bench).await;
        assert!(!shown.is_refused());
        deed(&mut bench.world());
        let at_the_question = bench.ending(shown).await;
        for ending in [at_the_question, bench.ending(undo(&bench).await).await, bench.ending(resume().await).await] {
            assert!(
                ending.starts_with("refused: the new guest 124: it has been put to use") && ending.contains(words),
                "{ending}"
            );
        }
        assert!(bench.writes().is_empty() && bench.entry().is_unfinished());
    }
}

#[tokio::test(start_paused = true)]
async fn a_guest_that_has_run_for_long_or_lent_its_disk_is_not_undone() {
    let bench = interrupted(WriteEffect::Whole(Aspect::Power), start).await;
    let old = Entry { updated: bench.entry().updated - SignedDuration::from_hours(2), ..bench.entry() };
    assert!(bench.ending(Plan::undoing(&old, &bench.backend()).await).await.contains("the plan stopped 2h ago"));
    bench.world().users.push("151 uses it".into());
    assert!(bench.ending(undo(&bench).await).await.contains("151 uses it") && bench.writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_failure_does_not_undo_a_guest_that_someone_has_taken_over_meanwhile() {
    let bench = Bench::new();
    let last = bench.step("last").touching(Touch::Guest(guest(124).key)).doing(rename).failing();
    let outcome = bench.run(bench.bare_plan([bench.step("make").making(new_guest(124)), last])).await;
    assert!(outcome.notes[0].contains("renamed to prod") && bench.world().guests.contains_key(&124));
}

#[tokio::test(start_paused = true)]
async fn an_undo_aborts_only_a_task_that_may_be_aborted() {
    for (is_abortable, writes) in [(true, 2), (false, 1)] {
        let bench = Bench::new();
        bench.world().task = [Err(Error::new(ErrorKind::BadAnswer, "garbled"))].into();
        let make = bench.step("make").making(new_guest(124)).answered([Sent::Task(task())]);
        bench.run(bench.bare_plan([if is_abortable { make.abortable() } else { make }])).await;
        bench.world().task = [Ok(TaskState::Running), Ok(TaskState::Running), Ok(TaskState::Ok)].into();
        assert_eq!(bench.ending(undo(&bench).await).await, "done");
        assert_eq!(bench.writes()[1..].len(), writes, "{:?}", bench.writes());
    }
}
