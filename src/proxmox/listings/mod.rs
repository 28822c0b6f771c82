//! The read-only listings, one a file.

mod backups;
mod forecast;
mod health;
mod host;
mod snapshots;
mod templates;
mod volumes;

use std::sync::Arc;

use async_trait::async_trait;

use super::cluster::Cluster;
use crate::model::listing::{Listing, Query, Table};
use crate::model::{Error, Result};

/// In the order of their tabs.
const ALL: &[&dyn Lister] = &[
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

#[async_trait]
pub trait Lister: Sync {
    fn info(&self) -> &'static Listing;

    async fn list(&self, cluster: &Arc<Cluster>, query: Query<'_>) -> Result<Table>;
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
