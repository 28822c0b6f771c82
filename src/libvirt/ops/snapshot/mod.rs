//! Snapshots inside a guest's qcow2 files.

mod create;
mod delete;
mod rollback;

pub use self::create::Create;
pub use self::delete::Delete;
pub use self::rollback::Rollback;
use crate::libvirt::host::Host;
use crate::libvirt::rpc::{SnapshotRef, procedures as call};
use crate::libvirt::xml;
use crate::model::{Choice, Request, Result};

async fn choices(host: &Host, request: &Request) -> Result<Vec<Choice>> {
    Ok(host.client.snapshots(host.inspect_target(request).await?.domain()).await?.choices())
}

async fn is_external(host: &Host, snapshot: &SnapshotRef) -> Result<bool> {
    xml::is_external(host.client.read(call::SNAPSHOT_XML, (snapshot.clone(), 0)).await?.raw())
}
