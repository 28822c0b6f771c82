//! Snapshots of every dialog.

use super::fixture::{self, outcome, preview};
use super::harness::Harness;
use crate::model::*;
use crate::service::{Ending, Outcome, PlanEvent, Progress, Question};
use crate::tui::event::{Broadcast, Effect, Event};

const WIDE: (u16, u16) = (130, 24);

#[test]
fn menus() {
    let mut console = Harness::new();
    console.keys("2 a").snapshot("actions", WIDE);
    console.keys("esc o").snapshot("sort", WIDE);
    console.keys("esc : s t a").snapshot("palette", WIDE);
    console.keys("esc ?").snapshot("help", (130, 45));
}

#[test]
fn a_form() {
    let mut console = Harness::new();
    let request = console
        .keys("2 i")
        .take(|effect| if let Effect::Choices(request) = effect { Some(request.clone()) } else { None });
    let choice = |value: &str, unsuitable: Option<&str>| Choice {
        field: "storage",
        value: value.into(),
        note: "500G free".into(),
        unsuitable: unsuitable.map(String::from),
    };
    console.broadcast(Broadcast::Choices(
        request[0].clone(),
        Ok(vec![choice("nas", None), choice("local", Some("holds no disks"))]),
    ));
    console.paste("local:import/cloud.qcow2\n").keys("tab tab 3 2 shift-tab down").snapshot("form", WIDE);
}

#[test]
fn a_plan_from_its_checks_to_its_failure() {
    let mut console = Harness::new();
    console.keys("2 G t").snapshot("plan_checking", WIDE).plan_with(|request| preview(request, Danger::Irreversible));
    let plan = console.snapshot("plan", WIDE).keys("y").runs()[0];
    let task = fixture::task(&fixture::lab(), "", 1, TaskState::Running).id;
    let log = fixture::log(&["renaming vm-9001-disk-0", "copied 6G (58%)"]);
    for progress in [Progress::Step(0), Progress::Task(task.clone()), Progress::Log(log), Progress::Fraction(0.58)] {
        console.report(plan, PlanEvent::Progress(progress));
    }
    console.wait(12).snapshot("plan_running", WIDE);
    console.keys("esc q").snapshot("quit", WIDE).keys("esc p");
    let why = Error::failed("lvrename failed: volume in use").hint("Something holds the volume open.");
    let request = Request::new(fixture::operation("start"), Target::Guest(GuestId::with_vmid(&fixture::lab(), 9001)));
    let (notes, suggestions) =
        (vec!["Took back the new disk.".into()], vec![Suggestion { label: "Try another way".into(), request }]);
    console.report(
        plan,
        PlanEvent::Ended(Outcome { notes, suggestions, task: Some(task), ..outcome(Ending::Failed(why)) }),
    );
    console.snapshot("plan_failed", WIDE).keys("esc p").snapshot("plans", WIDE);
}

#[test]
fn a_refused_plan_and_one_that_destroys() {
    let mut console = Harness::new();
    console.keys("2 G k k u").plan_with(fixture::refusal);
    console.snapshot("plan_refused", WIDE).keys("esc G t").plan_with(|request| preview(request, Danger::Destroys));
    console.keys("y u b").snapshot("plan_confirmation", WIDE);
}

#[test]
fn a_bulk_plan() {
    let mut console = Harness::new();
    console.keys("2 space space space G k space D").plan_with(|request| Preview {
        steps: vec![StepAbout::new("Cut its power").danger(Danger::CutsPower)],
        checks: Vec::new(),
        ..preview(request, Danger::Ordinary)
    });
    let plans = console.snapshot("bulk", WIDE).keys("y").runs();
    console.report(plans[0], PlanEvent::Ended(outcome(Ending::Done)));
    console.report(plans[1], PlanEvent::Ended(outcome(Ending::Failed(Error::failed("got timeout")))));
    console.snapshot("bulk_running", WIDE);
}

#[test]
fn a_secret() {
    let (answer, _answered) = tokio::sync::oneshot::channel();
    let question = Question { prompt: "Password for root@pam".into(), reason: "Only root may remove a lock.".into() };
    Harness::new().keys("2").send(Event::Question(question, answer)).paste("hunter2").snapshot("secret", WIDE);
}
