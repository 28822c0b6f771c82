//! The read-only listings, one a file.

mod chains;
mod events;
mod networks;
mod snapshots;
mod volumes;

use super::host::Host;
use crate::model::listing::{Listing, Query, Table};
use crate::model::{self, Error, Result, boxed_trait};

/// In the order of their tabs.
const ALL: &[(&Listing, &dyn DynLister)] = &[
    (&model::snapshots::LIST, &snapshots::Snapshots),
    (&events::EVENTS, &events::Events),
    (&model::volumes::LIST, &volumes::Volumes),
    (&chains::CHAINS, &chains::Chains),
    (&networks::NETWORKS, &networks::Networks),
];

pub trait Lister: Send + Sync {
    fn list(&self, host: &Host, query: Query<'_>) -> impl Future<Output = Result<Table>> + Send;
}

boxed_trait! {
    DynLister: Lister {} async<'a> {
        fn list(host: &'a Host, query: Query<'a>) -> Result<Table>;
    }
}

pub fn listings() -> impl Iterator<Item = &'static Listing> {
    ALL.iter().map(|(listing, _)| *listing)
}

pub async fn list(host: &Host, query: Query<'_>) -> Result<Table> {
    match ALL.iter().find(|(listing, _)| listing.id == query.listing.id) {
        Some((_, lister)) => lister.list(host, query).await,
        None => Err(Error::refused(format!("libvirt has no {}", query.listing.id))),
    }
}
