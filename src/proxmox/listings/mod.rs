//! The read-only listings, one a file.

mod backups;
mod forecast;
mod health;
mod host;
mod prelude;
mod snapshots;
mod templates;
mod volumes;

use std::sync::Arc;

use super::cluster::Cluster;
use crate::model::listing::{Listing, Query, Table};
use crate::model::{Error, Result, boxed_trait};

/// In the order of their tabs.
const ALL: &[&dyn DynLister] = &[
    // One a line.
    &snapshots::Snapshots,
    &backups::Backups,
    &backups::BackupStatus,
    &volumes::Volumes,
    &forecast::Forecast,
    &host::Versions,
    &host::Updates,
    &host::Services,
    &host::Disks,
    &host::Log,
    &health::Health,
    &templates::Templates,
];

pub trait Lister: Send + Sync {
    fn info(&self) -> &'static Listing;

    fn list(&self, cluster: &Arc<Cluster>, query: Query<'_>) -> impl Future<Output = Result<Table>> + Send;
}

boxed_trait! {
    DynLister: Lister {
        fn info() -> &'static Listing;
    } async<'a> {
        fn list(cluster: &'a Arc<Cluster>, query: Query<'a>) -> Result<Table>;
    }
}

pub fn listings() -> impl Iterator<Item = &'static Listing> {
    ALL.iter().map(|lister| lister.info())
}

pub async fn list(cluster: &Arc<Cluster>, query: Query<'_>) -> Result<Table> {
    match ALL.iter().find(|lister| lister.info().id == query.listing.id) {
        Some(lister) => lister.list(cluster, query).await,
        None => Err(Error::refused(format!("Proxmox has no {}", query.listing.id))),
    }
}
