//! Filtering, sorting, marking and acting in a listing.

use super::fixture::{self, lab};
use super::harness::Harness;
use crate::model::listing::{Cell, Row, Table};
use crate::model::*;
use crate::tui::event::{Broadcast, Effect};

fn answer(console: &mut Harness, table: Table) {
    let asked =
        console.take(|effect| if let Effect::List(it, of, _) = effect { Some((it.id, of.clone())) } else { None });
    let (id, of) = asked.last().unwrap().clone();
    console.broadcast(Broadcast::Listed(id, of, Ok(table)));
}

/// Guests 100 to 102, of which only 101 has no backup.
fn backup_status() -> Harness {
    let row = |guest: &Guest| {
        let state = if guest.status.is_up() { ("backed up", Tone::Good) } else { ("no backup", Tone::Bad) };
        let cells =
            [guest.id.vmid().into(), guest.name.clone().into(), Cell::Absent, Cell::State(state.0.into(), state.1)];
        Row::new(guest.id.to_string(), cells).about(Target::Guest(guest.id.clone()))
    };
    let mut console = Harness::new();
    console.keys(":").paste("backup-status").keys("enter");
    answer(&mut console, Vec::from_iter(fixture::inventory(&lab()).guests[..3].iter().map(row)).into());
    console
}

pub fn content(names: &[&str]) -> Table {
    let mut detail = fixture::storage_detail();
    detail.volumes = names.iter().map(|name| Volume { id: (*name).into(), ..detail.volumes[0].clone() }).collect();
    detail.table(&fixture::inventory(&lab()).storage[0], |_| Cell::Absent)
}

fn planned(console: &mut Harness) -> Vec<String> {
    let requests = console.plan_with(|request| fixture::preview(request, Danger::Ordinary));
    requests.iter().map(|request| format!("{} {}", request.operation, request.target.id())).collect()
}

#[test]
fn rows_are_filtered_by_their_text_their_guest_and_their_state() {
    let mut console = backup_status();
    console.keys("/").paste("BACKED !tag:prod").shows("1 of 3").shows("api-01").hides("web-01");
    console.paste(" !node:pve9").shows("there is no node 'pve9'").hides("api-01").keys("esc").shows("web-01");
    console.keys("P").shows("1 of 3  problems only").shows("db-staging").keys("esc").hides("problems only");
}

#[test]
fn rows_keep_their_own_order_until_they_are_sorted() {
    let mut console = backup_status();
    assert_eq!(console.click("NAME").shows("NAME↑").keys("home c end c").copied(), ["lab/102", "lab/100"]);
    assert_eq!(console.keys("o home enter").hides("NAME↑").keys("home c O home c").copied(), ["lab/100", "lab/102"]);
}

#[test]
fn a_row_has_its_guests_actions_and_marked_rows_make_a_bulk_action() {
    assert_eq!(planned(backup_status().keys("j s")), ["start 101"]);
    assert_eq!(
        planned(backup_status().keys("space j space").shows("2 marked").keys("d")),
        ["shutdown 100", "shutdown 102"]
    );
}

#[test]
fn marked_volumes_are_deleted_together_and_one_that_is_gone_loses_its_mark() {
    let mut console = Harness::new();
    answer(console.keys("4 enter shift-tab"), content(&["a:iso/1", "a:iso/2", "a:iso/3", "a:disk"]));
    console.keys("/").paste("a:iso").keys("enter *").shows("Content 3 of 4  /a:iso  3 marked");
    answer(console.keys("ctrl-r"), content(&["a:iso/1", "a:iso/3", "a:disk"]));
    assert_eq!(
        planned(console.keys("a").shows("2 volumes").keys("enter")),
        ["volume-delete a:iso/1", "volume-delete a:iso/3"]
    );
    console.shows("y run on 2 volumes");
}

#[test]
fn a_listings_tab_keeps_the_keys_of_its_page() {
    let mut console = Harness::new();
    answer(console.keys("4 enter shift-tab"), content(&["a:disk"]));
    console.keys("/ ]").shows("Nothing matches").keys("esc ]").shows("[day]").keys("tab esc").hides("Summary");
}
