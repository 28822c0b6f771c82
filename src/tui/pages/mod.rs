//! What opening a row leads to.

mod detail;
mod detail_draw;
mod guest;
mod listing;
mod log;
mod log_text;
mod node;
mod storage;

pub use log::LogPage;

use super::event::OwnedSubject;
use super::state::Pick;
use super::view::{Context, Intent, Tone};
use crate::model::Subject;
use crate::model::listing::Listing;

pub fn open(subject: Subject<'_>) -> Option<Intent> {
    Some(Intent::Page(match subject {
        Subject::Task(task) => Box::new(LogPage::of(task)),
        other => Box::new(detail::DetailPage::new(OwnedSubject::of(other)?)),
    }))
}

/// Lists the source of the selected row, or else the first that has this listing.
pub fn open_listing(listing: &'static Listing, picks: &[Pick], cx: &mut Context) {
    let picked = picks.first().and_then(|pick| cx.world.cluster(pick.source()));
    let cluster = picked.into_iter().chain(&cx.world.clusters).find(|cluster| cluster.listings.contains(&listing));
    match cluster.map(|cluster| cluster.id.clone()) {
        Some(source) => cx.page(listing::ListingView::new(listing, source, None)),
        None => cx.say(Tone::Warning, format!("{}: no connected system has that.", listing.title)),
    }
}
