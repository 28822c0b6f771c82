use super::Lister;
use crate::libvirt::host::Host;
use crate::model::listing::{Listing, Query, Table};
use crate::model::{Result, Target, snapshots};

pub struct Snapshots;

impl Lister for Snapshots {
    fn info(&self) -> &'static Listing {
        &snapshots::LIST
    }

    async fn list(&self, host: &Host, query: Query<'_>) -> Result<Table> {
        let guest = &query.guest()?.id;
        Ok(host.client.snapshots(&host.domain(guest).await?).await?.table_of(&Target::Guest(guest.clone())))
    }
}
