use secrecy::ExposeSecret;

use super::batches::PlanId;
use super::fixture::{self, lab, outcome, preview};
use super::harness::Harness;
use crate::model::*;
use crate::service::{Ending, PlanEvent, Question};
use crate::tui::event::{Broadcast, Effect, Event};

fn planned(keys: &str, danger: Danger) -> Harness {
    let mut console = Harness::new();
    console.keys(keys).plan_with(|request| preview(request, danger));
    console
}

fn finish(console: &mut Harness, plan: PlanId) -> &mut Harness {
    console.report(plan, PlanEvent::Ended(outcome(Ending::Done)))
}

#[test]
fn only_y_runs_a_plan() {
    for danger in [Danger::Ordinary, Danger::CutsPower, Danger::Destroys] {
        assert_eq!(planned("d", danger).keys("enter enter").shows("Only y runs a plan").runs(), []);
    }
    for danger in [Danger::Ordinary, Danger::CutsPower] {
        assert_eq!(planned("d", danger).keys("y y").runs().len(), 1);
    }
}

#[test]
fn a_key_that_comes_before_the_plan_is_drawn_does_not_answer_it() {
    let mut console = Harness::new();
    console.keys("d").plan_without_drawing(|request| preview(request, Danger::Ordinary));
    assert_eq!(console.keys("y").runs(), []);
    assert_eq!(console.keys("y").runs().len(), 1);
}

#[test]
fn nothing_runs_while_it_is_checked_or_once_it_is_refused() {
    let mut console = Harness::new();
    console.keys("d y enter").plan_with(fixture::refusal);
    assert_eq!(console.keys("y enter").runs(), []);
    assert_eq!(console.keys("c").copied(), ["qm unlock 131"]);
    let offered = console.keys("1").plan_with(|request| preview(request, Danger::Ordinary));
    assert_eq!(offered[0].operation, "start");
}

#[test]
fn destroying_needs_the_name_or_the_id() {
    assert_eq!(planned("d", Danger::Destroys).keys("y y enter").shows("That is not web-01 or 100").runs(), []);
    for answer in ["web-01", "100"] {
        assert_eq!(planned("d", Danger::Destroys).keys("y").paste(answer).keys("enter").runs().len(), 1);
    }
}

#[test]
fn a_dimmed_action_gives_its_reason_unless_our_own_plan_has_outdated_the_row() {
    let mut console = planned("s", Danger::Ordinary);
    assert!(console.shows("Start 100 web-01: already running").effects.is_empty());
    console.keys("d").plan_with(|request| preview(request, Danger::Ordinary));
    let plan = console.keys("y").runs()[0];
    finish(&mut console, plan).keys("esc s").shows("Checking…").keys("esc").wait(20).keys("s").shows("already running");
}

#[test]
fn a_form_checks_its_fields_and_keeps_them_behind_the_plan() {
    let mut console = Harness::new();
    console.keys("i enter").shows("it is required").paste("/tmp/a.qcow2").keys("enter").paste("nas");
    console.keys("tab 8 enter").shows("'8' needs a unit").keys("G tab space enter");
    let requests = console.plan_with(fixture::refusal);
    let values: Vec<_> =
        fixture::operation("import-disk").fields.iter().filter_map(|field| requests[0].text(field)).collect();
    assert_eq!(values, ["/tmp/a.qcow2", "nas", "8G", "true"]);
    console.hides("a.qcow2").keys("esc").shows("/tmp/a.qcow2").shows("[x]");
}

/// Six marked guests, of which the filter shows one, with a plan each.
fn marked(danger: Danger) -> Harness {
    let mut console = Harness::new();
    let guests = (1..=6).map(|vmid| fixture::guest(&lab(), vmid, &format!("vm-{vmid}"), "pve1", Some(0.1))).collect();
    console.poll(&lab(), Ok(Inventory { guests, ..fixture::inventory(&lab()) })).keys("2 * / 1 enter").hides("vm-6");
    console.keys("d").shows("6 vm-6").plan_with(|request| Preview { checks: Vec::new(), ..preview(request, danger) });
    console
}

#[test]
fn a_bulk_plan_names_hidden_guests_and_can_be_cancelled() {
    let mut console = marked(Danger::Ordinary);
    let plans = console.keys("y").runs();
    console.shows("x cancel").keys("x").hides("x cancel");
    for plan in plans {
        finish(&mut console, plan);
    }
    console.shows("6 done").keys("esc").hides("marked");
}

#[test]
fn destroying_several_needs_the_name_of_each() {
    let mut console = marked(Danger::Destroys);
    console.keys("y").paste("6 guests").keys("enter").shows("That is not vm-1 or 1").keys("esc y");
    for vmid in 1..=6 {
        assert_eq!(console.shows(&format!("to confirm ({vmid} of 6)")).runs(), []);
        console.paste(&format!("vm-{vmid}")).keys("enter");
    }
    assert_eq!(console.runs().len(), 6);
}

#[test]
fn a_later_plan_that_is_more_dangerous_is_confirmed_again() {
    let mut console = planned("d", Danger::Ordinary);
    let job = console.keys("y esc").runs()[0].job;
    let request = Request::new(fixture::operation("stop"), Target::Guest(GuestId::with_vmid(&lab(), 100)));
    console.plan_stage(job, 1, vec![preview(&request, Danger::CutsPower)]);
    assert_eq!(console.shows("waits for your confirmation").keys("p").shows("more dangerous than").runs(), []);
    assert_eq!(console.keys("y").runs(), [PlanId { job, number: 1 }]);
}

#[test]
fn a_plan_in_the_background_reports_its_end_and_comes_back() {
    let mut console = planned("d", Danger::Ordinary);
    let plan = console.keys("y esc").shows("1 running").runs()[0];
    finish(&mut console, plan).shows("on pve1: done").shows("1 ended");
    assert!(console.effects.iter().any(|effect| matches!(effect, Effect::Refresh(Some(_)))));
    console.keys("p").shows("✓ Done").keys("enter").hides("1 ended");
}

#[test]
fn quitting_asks_only_while_a_plan_runs() {
    assert!(planned("d", Danger::Ordinary).keys("ctrl-c").has_quit());
    let mut console = planned("d", Danger::Ordinary);
    assert!(!console.keys("y ctrl-c enter esc esc q").has_quit());
    assert!(console.keys("y").has_quit());
}

#[test]
fn secrets_are_asked_for_in_turn_and_can_be_declined() {
    let mut console = Harness::new();
    let [mut first, mut second] = ["First", "Second"].map(|prompt| {
        let (answer, answered) = tokio::sync::oneshot::channel();
        console.send(Event::Question(Question { prompt: prompt.into(), reason: String::new() }, answer));
        answered
    });
    console
        .shows("First")
        .keys("enter q space j")
        .hides("q j")
        .keys("enter")
        .shows("Second")
        .keys("esc")
        .hides("Second");
    assert_eq!(first.try_recv().unwrap().expose_secret(), "q j");
    assert!(matches!(second.try_recv(), Err(tokio::sync::oneshot::error::TryRecvError::Closed)));
}

#[test]
fn a_menu_acts_on_the_guest_that_it_opened_on_whatever_a_refresh_selects() {
    for (open, choose) in [("a", "d"), (": s h u t d", "enter")] {
        let (mut console, mut inventory) = (Harness::new(), fixture::inventory(&lab()));
        inventory.guests.insert(0, fixture::guest(&lab(), 99, "first", "pve1", Some(0.1)));
        let asked = console.keys(open).poll(&lab(), Ok(inventory.clone())).keys(choose).plan_with(fixture::refusal);
        assert_eq!(asked[0].target, Target::Guest(GuestId::with_vmid(&lab(), 100)));

        inventory.guests.remove(0);
        console.keys("esc").keys(open).poll(&lab(), Ok(inventory)).keys(choose);
        assert_eq!(console.plan_with(fixture::refusal), []);
    }
}

#[test]
fn a_form_says_what_it_cannot_read_and_keeps_its_focus_in_view() {
    let mut console = Harness::new();
    let asked =
        console.keys("i").take(|it| if let Effect::Prefill(request) = it { Some(request.clone()) } else { None });
    console
        .broadcast(Broadcast::Prefill(asked[0].clone(), Err(Error::failed("timeout"))))
        .shows("present values cannot be read");
    console.size = (80, 8);
    console.keys("tab tab").paste("77G").shows("77G");
}
