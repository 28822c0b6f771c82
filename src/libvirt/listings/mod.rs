//! The read-only listings, one a file.

mod chains;
mod events;
mod networks;
mod snapshots;
mod volumes;

use super::host::Host;
use crate::model::listing::{Listing, Query, Table};
use crate::model::{Error, Result, boxed_trait};

/// In the order of their tabs.
const ALL: &[&dyn DynLister] =
    &[&snapshots::Snapshots, &events::Events, &volumes::Volumes, &chains::Chains, &networks::Networks];

pub trait Lister: Send + Sync {
    fn info(&self) -> &'static Listing;

    fn list(&self, host: &Host, query: Query<'_>) -> impl Future<Output = Result<Table>> + Send;
}

boxed_trait! {
    DynLister: Lister {
        fn info() -> &'static Listing;
    } async<'a> {
        fn list(host: &'a Host, query: Query<'a>) -> Result<Table>;
    }
}

pub fn listings() -> impl Iterator<Item = &'static Listing> {
    ALL.iter().map(|lister| lister.info())
}

pub async fn list(host: &Host, query: Query<'_>) -> Result<Table> {
    match ALL.iter().find(|lister| lister.info().id == query.listing.id) {
        Some(lister) => lister.list(host, query).await,
        None => Err(Error::refused(format!("libvirt has no {}", query.listing.id))),
    }
}
