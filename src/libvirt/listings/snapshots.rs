use super::Lister;
use crate::libvirt::host::Host;
use crate::model::listing::{Query, Table};
use crate::model::{Result, Target};

pub struct Snapshots;

impl Lister for Snapshots {
    async fn list(&self, host: &Host, query: Query<'_>) -> Result<Table> {
        let guest = &query.guest()?.id;
        Ok(host.client.snapshots(&host.domain(guest).await?).await?.table_of(&Target::Guest(guest.clone())))
    }
}
