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
use super::view::{Context, Intent, Tone};
use crate::model::listing::Listing;
use crate::model::{Subject, Target};

pub fn open(subject: Subject<'_>) -> Option<Intent> {
    Some(Intent::Page(match subject {
        Subject::Task(task) => Box::new(LogPage::of(task)),
        other => Box::new(detail::DetailPage::new(OwnedSubject::of(other)?)),
    }))
}

/// Lists the source of the selected row, or else the first that has this listing.
pub fn open_listing(listing: &'static Listing, targets: &[Target], cx: &mut Context) {
    let selected = targets.first().and_then(|target| cx.world.cluster(target.source()));
    let cluster = selected.into_iter().chain(&cx.world.clusters).find(|cluster| cluster.listings.contains(&listing));
    match cluster.map(|cluster| cluster.id.clone()) {
        Some(source) => cx.page(listing::ListingView::new(listing, source, None)),
        None => cx.say(Tone::Warning, format!("{}: no connected system has that.", listing.title)),
    }
}
