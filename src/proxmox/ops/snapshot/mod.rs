mod create;
mod delete;
mod rollback;

pub use self::create::Create;
pub use self::delete::{Delete, deletion};
pub use self::rollback::Rollback;
use super::{permitted, unless, unlocked};
use crate::model::{Choice, Request, Result, Subject};
use crate::proxmox::access::Access;
use crate::proxmox::cluster::Cluster;
use crate::proxmox::inspect::guest_of;

fn applies(subject: Subject<'_>, access: &Access, privilege: &str) -> Result<(), String> {
    let guest = permitted(subject, access, privilege)?;
    unless(guest.is_template(), "a template")?;
    unlocked(guest)
}

async fn choices(cluster: &Cluster, request: &Request) -> Result<Vec<Choice>> {
    Ok(cluster.client.snapshot_tree(&cluster.locate(guest_of(request)?).await?).await?.choices())
}
