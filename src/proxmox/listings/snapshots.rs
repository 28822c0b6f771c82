use super::prelude::*;
use crate::proxmox::client::GuestLocation;

pub struct Snapshots;

impl Lister for Snapshots {
    async fn list(&self, cluster: &Arc<Cluster>, query: Query<'_>) -> Result<Table> {
        let guest = query.guest()?;
        Ok(cluster.client.snapshot_tree(&GuestLocation::of(guest)?).await?.table_of(&Target::Guest(guest.id.clone())))
    }
}
