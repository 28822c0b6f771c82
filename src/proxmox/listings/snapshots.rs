use super::prelude::*;
use crate::model::snapshots;
use crate::proxmox::client::GuestLocation;

pub struct Snapshots;

impl Lister for Snapshots {
    fn info(&self) -> &'static Listing {
        &snapshots::LIST
    }

    async fn list(&self, cluster: &Arc<Cluster>, query: Query<'_>) -> Result<Table> {
        let guest = query.guest()?;
        Ok(cluster.client.snapshot_tree(&GuestLocation::of(guest)?).await?.table_of(&Target::Guest(guest.id.clone())))
    }
}
