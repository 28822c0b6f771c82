mod create;
mod delete;
mod rollback;

pub use self::delete::deletion;
use super::prelude::*;
use crate::model::operations::snapshot;

/// In menu order.
pub const ALL: &[Registered] = &[
    (&snapshot::CREATE, &create::Create),
    (&snapshot::ROLLBACK, &rollback::Rollback),
    (&snapshot::DELETE, &delete::Delete),
];

fn applies(subject: Subject<'_>, access: &Access, privilege: &str) -> Result<(), String> {
    let guest = permitted(subject, access, privilege)?;
    unless(guest.is_template(), "a template")?;
    unlocked(guest)
}

async fn choices(cluster: &Cluster, request: &Request) -> Result<Vec<Choice>> {
    Ok(cluster.client.snapshot_tree(&cluster.locate(guest_of(request)?).await?).await?.choices())
}
