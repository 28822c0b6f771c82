//! The read-only listings, one a file.

mod chains;
mod events;
mod networks;
mod snapshots;
mod volumes;

use async_trait::async_trait;

use super::host::Host;
use crate::model::listing::{Listing, Query, Table};
use crate::model::{Error, Result};

/// In the order of their tabs.
const ALL: &[&dyn Lister] =
    &[&snapshots::Snapshots, &events::Events, &volumes::Volumes, &chains::Chains, &networks::Networks];

#[async_trait]
trait Lister: Sync {
    fn info(&self) -> &'static Listing;

    async fn list(&self, host: &Host, query: Query<'_>) -> Result<Table>;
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
