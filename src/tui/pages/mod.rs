//! What opening a row leads to.

mod detail;
mod detail_draw;
mod guest;
mod listing;
mod listing_rows;
mod node;
mod storage;

use super::log::LogPage;
use super::prelude::*;
use crate::model::listing::Listing;

pub fn open(target: &Target, world: &World) -> Option<Intent> {
    Some(Intent::Page(match world.find(target)? {
        Subject::Task(task) => Box::new(LogPage::of(task)),
        other => Box::new(detail::DetailPage::new(OwnedSubject::of(other)?)),
    }))
}

/// Lists the source of the selected row, or else the first that has this listing.
pub fn open_listing(listing: &'static Listing, targets: &[Target], cx: &mut Context) {
    let selected = targets.first().and_then(|target| cx.world.cluster(target.source()));
    let cluster = selected.into_iter().chain(&cx.world.clusters).find(|cluster| cluster.listings.contains(&listing));
    match cluster.map(|cluster| cluster.id.clone()) {
        Some(source) => cx.page(listing::ListingView::new(listing, Target::Source(source))),
        None => cx.say(Tone::Warning, format!("{}: no connected system has that.", listing.title)),
    }
}
