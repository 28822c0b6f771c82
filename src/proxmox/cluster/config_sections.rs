//! The parts of a guest's config file: in force, pending, and each snapshot's.

use futures_util::future::try_join_all;

use crate::model::{Result, Text};
use crate::proxmox::client::{Client, GuestLocation};
use crate::proxmox::wire::GuestConfig;

/// A part of a guest's config file.
#[derive(Clone, Debug, PartialEq)]
pub enum Section {
    InForce,
    Pending,
    Snapshot(Text),
}

impl Section {
    pub fn snapshot(&self) -> Option<&Text> {
        if let Self::Snapshot(name) = self { Some(name) } else { None }
    }
}

impl std::fmt::Display for Section {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::InForce => f.write_str("its config"),
            Self::Pending => f.write_str("its pending changes"),
            Self::Snapshot(name) => write!(f, "its snapshot {name}"),
        }
    }
}

/// A guest's config as it is, as it will be, and as each snapshot has it.
pub async fn sections(client: &Client, place: &GuestLocation) -> Result<Vec<(Section, GuestConfig)>> {
    let (now, next, snapshots) =
        tokio::try_join!(client.config(place), client.next_config(place), client.snapshots(place))?;
    let earlier = try_join_all(snapshots.iter().map(|snapshot| client.snapshot_config(place, &snapshot.name))).await?;
    let earlier = snapshots.into_iter().map(|snapshot| Section::Snapshot(snapshot.name)).zip(earlier);
    Ok([(Section::InForce, now), (Section::Pending, next)].into_iter().chain(earlier).collect())
}
