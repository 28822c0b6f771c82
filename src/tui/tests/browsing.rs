use super::fixture::{self, lab};
use super::harness::{Harness, appearance};
use crate::config::Appearance;
use crate::model::*;
use crate::service::TaskUpdate;
use crate::tui::event::{Broadcast, Detail, Effect, Event};

fn selected(console: &mut Harness) -> String {
    console.keys("c").copied().remove(0)
}

#[test]
fn the_selection_follows_its_guest_through_sorting_and_refreshes() {
    let mut console = Harness::new();
    console.keys("2 j j").click("CPU").shows("CPU↓");
    assert_eq!(selected(&mut console), "102");
    assert_eq!(selected(console.keys("j")), "100");
    let mut inventory = fixture::inventory(&lab());
    inventory.guests.insert(0, fixture::guest(&lab(), 99, "busy", "pve1", Some(1.0)));
    assert_eq!(selected(console.poll(&lab(), Ok(inventory))), "100");
    assert_eq!(selected(console.keys("g")), "99");
}

#[test]
fn what_is_unknown_sorts_last_either_way() {
    let mut console = Harness::new();
    assert_eq!(selected(console.keys("2").click("CPU").keys("O g")), "200");
}

#[test]
fn a_bad_filter_says_why_and_esc_clears_the_filter_before_the_marks() {
    let mut console = Harness::new();
    console
        .keys("2 space /")
        .paste("tags:x")
        .shows("'tags:' is not a filter key")
        .keys("ctrl-u")
        .paste("lock: !kind:ct");
    console.keys("enter").shows("2 of 8").shows("1 marked").hides("web-01");
    console.keys("esc").shows("web-01").shows("1 marked").keys("esc").hides("marked");
}

#[test]
fn the_mouse_switches_selects_and_opens() {
    let mut console = Harness::new();
    console.click("2 Guests").hides("Storage 3").click("db-new").hides("Summary").click("db-new").shows("131 db-new");
    console.click("Config").shows("Reading…").hides("Status");
}

#[test]
fn the_palette_gives_commands_and_opens_guests() {
    let mut console = Harness::new();
    console.keys(":").paste("nodes").keys("enter").shows("ROOT DISK");
    console.keys(": 1 3 1 enter").shows("131 db-new").shows("Summary");
    assert!(console.keys(": q enter").has_quit());
}

#[test]
fn details_are_read_again_only_when_due_or_changed() {
    let mut console = Harness::new();
    let target = console.keys("enter").details_asked().remove(0);
    console.broadcast(Broadcast::Detail(target.clone(), Ok(Detail::Guest(fixture::guest_detail()))));
    assert_eq!(console.wait(4).poll(&lab(), Ok(fixture::inventory(&lab()))).details_asked().len(), 0);
    assert_eq!(console.wait(6).poll(&lab(), Ok(fixture::inventory(&lab()))).details_asked().len(), 1);
    console
        .broadcast(Broadcast::Detail(target, Err(Error::failed("no route"))))
        .shows("As it was 10s ago: no route")
        .shows("scsi0");
    let mut inventory = fixture::inventory(&lab());
    inventory.guests[0].status = GuestStatus::Stopped;
    assert_eq!(console.poll(&lab(), Ok(inventory.clone())).details_asked().len(), 1);
    inventory.guests.remove(0);
    console.poll(&lab(), Ok(inventory)).shows("no longer listed");
}

#[test]
fn charts_of_an_earlier_timeframe_are_not_shown() {
    let mut console = Harness::new();
    let target = console.keys("enter ]").details_asked().remove(0);
    assert!(console.effects.iter().any(|effect| matches!(effect, Effect::Charts(_, Timeframe::Day))));
    console.broadcast(Broadcast::Charts(target.clone(), Timeframe::Hour, Ok(fixture::charts()))).shows("Reading…");
    console.broadcast(Broadcast::Charts(target, Timeframe::Day, Ok(fixture::charts()))).shows("Network");
}

#[test]
fn a_log_follows_until_it_is_scrolled_and_can_be_searched_and_copied() {
    let mut console = Harness::new();
    let follower = console.keys("5 enter").follower();
    let lines = |range: std::ops::Range<u32>| {
        let lines = range.map(|number| LogLine::new(format!("line {number}."))).collect();
        Broadcast::Log(follower, Ok(TaskUpdate { lines, state: TaskState::Running, caught_up: true }))
    };
    console.broadcast(lines(0..100)).shows("line 99.").shows("following");
    console.keys("k").broadcast(lines(100..200)).shows("line 98.").hides("line 199.").shows("paused");
    console.keys("G").shows("line 199.");
    console.keys("/").paste("LINE 4").keys("enter").shows("line 4.").shows("1 of 11");
    console.keys("N").shows("line 49.").shows("11 of 11");
    assert_eq!(console.keys("c").copied()[0].lines().count(), 200);
    assert!(console.keys("esc esc").effects.iter().any(|effect| matches!(effect, Effect::Unfollow)));
}

#[test]
fn an_idle_console_draws_nothing_until_its_data_is_late() {
    let mut console = Harness::new();
    console.poll(&lab(), Ok(Inventory { tasks: Ok(Vec::new()), ..fixture::inventory(&lab()) }));
    for (seconds, dirty) in [(3, false), (10, true)] {
        console.app.update(Event::Tick, fixture::now() + std::time::Duration::from_secs(seconds));
        assert_eq!(console.app.is_dirty(), dirty);
    }
    console.shows("data 10s old");
}

#[test]
fn a_sequence_of_keys_waits_for_its_end() {
    let mut console = Harness::looking(&Appearance { keymap: "vim".into(), ..appearance() });
    console.keys("2 G g").shows("g …").keys("q");
    assert!(!console.has_quit());
    assert_eq!(selected(&mut console), "9001");
    assert_eq!(selected(console.keys("g g")), "100");
}

#[test]
fn help_opens_over_any_dialog_that_is_not_typed_in() {
    for (keys, dialog) in [("a", "enter choose"), ("!", "Refreshed"), ("d", "Checking…")] {
        Harness::new().keys(keys).keys("?").shows("Open the action menu").keys("?").shows(dialog);
    }
}

#[test]
fn a_failure_comes_with_its_next_step() {
    let why = || Error::failed("no answer").hint("Wake it.");
    let mut console = Harness::new();
    let follower = console.keys("5 enter").follower();
    console.broadcast(Broadcast::Log(follower, Err(why()))).shows("Wake it.").shows("Press ctrl-r to try again.");
    assert_ne!(console.keys("ctrl-r").follower(), follower);
    console.hides("Wake it.").send(Event::Opened(vec![Err(why())])).shows("Wake it.");
}

#[test]
fn a_filter_with_a_slip_shows_its_fault_and_no_row_to_act_on() {
    for (slip, cause) in
        [("tag:", "needs a value"), ("!status:runing", "did you mean running?"), ("!node:pve9", "no node")]
    {
        let mut console = Harness::new();
        console.keys("2 /").paste(slip).keys("enter").shows(cause).hides("web-01");
        console.click("1 Overview").keys("*").shows("The filter is not valid").hides("marked");
    }
}
