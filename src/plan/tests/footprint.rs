use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::sleep;

use super::script::{Bench, Change, World, guest, new_guest, stopped, task};
use crate::model::{Aspect, Danger, Error, ErrorKind, GuestStatus, TaskState, WriteEffect};
use crate::plan::{Claim, Owner, Plan, Sent, Touch, VolumeChange};

fn replace(world: &mut World) {
    world.guests.insert(100, stopped(100, "second"));
}

fn start(world: &mut World) {
    world.change(100, |state| state.with_power(&GuestStatus::Running));
}

fn give_two_cores(world: &mut World) {
    let settings = [("cores".into(), "2".into()), ("memory".into(), "512".into())];
    world.change(100, |state| state.with_entries(Aspect::Settings, settings));
}

fn harm() -> VolumeChange {
    VolumeChange { node: "pve1".into(), volumes: vec!["local:disk".into()], owner: Owner::Guest(guest(100).key) }
}

/// How a plan of one step ends when this happens at its question, and whether the step was sent.
async fn after(danger: Danger, meanwhile: fn(&mut World)) -> (String, bool) {
    let bench = Bench::new();
    let mut plan = bench.plan([bench.step("one").danger(danger)]);
    plan.harms(harm());
    meanwhile(&mut bench.world());
    (bench.ending(plan).await, !bench.writes().is_empty())
}

#[tokio::test(start_paused = true)]
async fn what_has_changed_at_the_question_refuses_the_plan_and_is_named() {
    let changes: [(Change, &str); 5] = [
        (replace, "replaced by another guest"),
        (start, "it was stopped and is now running"),
        (|world| world.guests.clear(), "100 app no longer exists"),
        (|world| world.users.push("151 uses it".into()), "151 uses it"),
        (
            |world| world.outage = Some(Error::new(ErrorKind::NoAnswer, "no answer")),
            "cannot check that nothing has changed",
        ),
    ];
    for (change, words) in changes {
        let (ending, was_sent) = after(Danger::Ordinary, change).await;
        assert!(ending.starts_with("refused: ") && ending.contains(words) && !was_sent, "{ending}");
    }
}

#[tokio::test(start_paused = true)]
async fn another_setting_stops_only_a_plan_that_cannot_be_undone() {
    assert_eq!(after(Danger::Ordinary, give_two_cores).await, ("done".into(), true));
    let refusal = "refused: 100 app has changed since this plan was made: its settings have changed (cores)";
    assert_eq!(after(Danger::Irreversible, give_two_cores).await, (refusal.into(), false));
}

#[tokio::test(start_paused = true)]
async fn before_a_dangerous_step_the_plans_own_changes_are_told_from_others() {
    let setting = |key: &str| WriteEffect::Entry(Aspect::Settings, key.into());
    for (effect, ending, writes) in [(setting("cores"), "done", 2), (setting("memory"), "failed: ", 1)] {
        let bench = Bench::new();
        let first = bench.step("one").with_effect(effect).doing(give_two_cores);
        assert!(
            bench.ending(bench.plan([first, bench.step("two").danger(Danger::Destroys)])).await.starts_with(ending)
        );
        assert_eq!(bench.writes().len(), writes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_is_lent_between_steps_is_spared() {
    let bench = Bench::new();
    let lend = bench.step("one").doing(|world| world.users.push("151 uses it".into()));
    let mut plan = bench.plan([lend, bench.step("two").danger(Danger::Destroys)]);
    plan.harms(harm());
    assert_eq!((bench.ending(plan).await, bench.writes().len()), ("failed: 151 uses it".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn no_step_follows_a_guest_that_is_replaced_between_steps_or_between_tries() {
    let bench = Bench::new();
    assert!(bench.ending(bench.plan([bench.step("one").doing(replace), bench.step("two")])).await.contains("replaced"));
    let bench = Bench::new();
    let destroy = bench.step("one").with_effect(WriteEffect::Identity).doing(replace);
    assert!(
        bench.ending(bench.plan([destroy.answered([Sent::Refused(Error::failed("busy"))])])).await.contains("replaced")
    );
    assert_eq!(bench.writes(), ["one"]);
}

#[tokio::test(start_paused = true)]
async fn an_assumption_is_checked_once_and_a_requirement_before_each_dangerous_step() {
    let bench = Bench::new();
    let mut plan = bench.plan([bench.step("one"), bench.step("two"), bench.step("three").danger(Danger::CutsPower)]);
    let counts: [Arc<AtomicUsize>; 2] = Default::default();
    let counting = |count: Arc<AtomicUsize>| {
        move || {
            count.fetch_add(1, Ordering::Relaxed);
            async { Ok(Vec::new()) }
        }
    };
    plan.assumes(counting(counts[0].clone()));
    plan.requires(counting(counts[1].clone()));
    assert_eq!(bench.ending(plan).await, "done");
    assert_eq!(counts.map(|count| count.load(Ordering::Relaxed)), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_step_cannot_write_to_what_was_not_declared() {
    let (own, other) = (guest(100).key, guest(101).key);
    let undeclared = [
        Touch::Guest(other),
        Touch::NewGuest(other),
        Touch::VolumesOf(own),
        Touch::Volume("local:disk".into()),
        Touch::NewVolume("local:iso/a.iso".into()),
        Touch::Node("pve1".into()),
        Touch::Task(task().key),
    ];
    let bench = Bench::new();
    for touch in undeclared {
        assert!(bench.ending(bench.plan([bench.step("one").touching(touch)])).await.contains("did not declare"));
    }
    let mut copying = bench.bare_plan([bench.step("one")]);
    copying.copies_guest(stopped(100, "first"));
    copying.touches(Touch::Guest(own));
    assert!(bench.ending(copying).await.contains("did not declare") && bench.writes().is_empty());

    let volumes = bench.step("one").touching(Touch::VolumesOf(own));
    let mut plan = bench.plan([
        volumes,
        bench.step("two").making(new_guest(101)),
        bench.step("three").touching(Touch::Guest(other)),
    ]);
    plan.harms(harm());
    assert_eq!(bench.ending(plan).await, "done");
}

/// How the second plan ends while the first runs, in the same terminal and in another, and after it.
async fn beside(first: fn(&mut Plan), second: fn(&mut Plan)) -> [String; 3] {
    let bench = Bench::new();
    bench.world().task = [Ok(TaskState::Running)].into();
    let mut long =
        bench.bare_plan([bench.step("long").touching(Touch::Node("pve1".into())).answered([Sent::Task(task())])]);
    long.touches(Touch::Node("pve1".into()));
    first(&mut long);
    let try_on = async |terminal: &Bench| {
        let mut plan = terminal.bare_plan([]);
        second(&mut plan);
        terminal.ending(plan).await
    };
    let meanwhile = async {
        sleep(Duration::from_secs(1)).await;
        let endings = (try_on(&bench).await, try_on(&bench.other_terminal()).await);
        bench.world().task = [Ok(TaskState::Ok)].into();
        endings
    };
    let (long, (here, there)) = tokio::join!(bench.ending(long), meanwhile);
    let later = try_on(&bench.other_terminal()).await;
    assert_eq!((&*long, std::fs::read_dir(bench.folder.path().join("claims")).unwrap().count()), ("done", 0));
    [here, there, later]
}

#[tokio::test(start_paused = true)]
async fn claims_hold_across_plans_and_terminals_until_their_plan_ends() {
    let changes = |plan: &mut Plan| plan.changes_guest(stopped(100, "first"));
    let copies = |plan: &mut Plan| plan.copies_guest(stopped(100, "first"));
    let reboots = |plan: &mut Plan| plan.holds(Claim::Quorum);
    let busy = "refused: another plan is still running on 100";
    assert_eq!(beside(changes, changes).await, [busy, busy, "done"]);
    assert_eq!(beside(copies, changes).await, [busy, busy, "done"]);
    assert_eq!(beside(copies, copies).await, ["done"; 3]);
    assert_eq!(beside(reboots, changes).await, ["done"; 3]);
    assert!(beside(reboots, reboots).await[1].contains("another plan is rebooting a node"));
    let stops = |plan: &mut Plan| {
        plan.changes_guest(stopped(100, "first"));
        plan.make_urgent();
    };
    assert_eq!(beside(changes, stops).await, ["done"; 3]);
}
