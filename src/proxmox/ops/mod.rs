//! The operations, one a file.

mod add_serial;
pub mod backup;
pub mod boot_disk;
pub(super) mod clone;
mod cloud_init;
pub(super) mod create;
pub(super) mod destroy;
mod disable_agent;
mod disk;
pub(super) mod distribute;
pub(super) mod drain;
mod edit;
pub mod eject;
mod hibernate;
pub mod import_disk;
mod insert;
mod migrate;
mod nic;
pub(super) mod on_node;
mod pause;
mod power_down;
mod reboot;
mod reboot_node;
mod remove_husk;
pub mod replace_disk;
mod reset;
mod resume;
mod revert;
mod set;
pub mod set_bridge;
mod shutdown;
mod snapshot;
mod start;
mod stop;
mod stop_task;
mod tag;
pub mod template;
mod unlock;
pub(super) mod volume;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::clone::CLONE;
pub use self::disable_agent::DISABLE_AGENT;
pub use self::remove_husk::REMOVE_HUSK;
pub use self::resume::RESUME;
pub use self::stop::STOP;
pub use self::stop_task::STOP_TASK;
pub use self::unlock::UNLOCK;
use super::access::Access;
use super::cluster::Cluster;
use super::state::Reads;
use super::wire::GuestConfig;
use crate::model::{
    Action, Choice, Error, Guest, GuestStatus, Operation, Present, Request, Result, Seen, Subject, Target, escaped,
};
use crate::plan::Plan;

/// In menu order.
const ALL: &[&dyn Op] = &[
    &start::Start,
    &shutdown::Shutdown,
    &reboot::Reboot,
    &stop::Stop,
    &pause::Pause,
    &resume::Resume,
    &hibernate::Hibernate,
    &reset::Reset,
    &snapshot::Create,
    &snapshot::Rollback,
    &snapshot::Delete,
    &backup::Create,
    &backup::Restore,
    &backup::RestoreInPlace,
    &set::Set,
    &cloud_init::CloudInit,
    &edit::EditConfig,
    &revert::Revert,
    &tag::Add,
    &tag::Remove,
    &disk::Add,
    &disk::Grow,
    &disk::Move,
    &disk::Detach,
    &disk::Attach,
    &disk::Delete,
    &insert::Insert,
    &nic::Add,
    &nic::Set,
    &nic::Remove,
    &unlock::Unlock,
    &import_disk::ImportDisk,
    &migrate::Migrate,
    &drain::Drain,
    &drain::Undrain,
    &reboot_node::RebootNode,
    &volume::Download,
    &volume::Upload,
    &volume::Delete,
    &template::Template,
    &clone::CloneGuest,
    &distribute::Distribute,
    &destroy::Destroy,
    &stop_task::StopTask,
    &eject::Eject,
    &boot_disk::BootDisk,
    &set_bridge::SetBridge,
    &add_serial::AddSerial,
    &disable_agent::DisableAgent,
    &replace_disk::ReplaceDisk,
    &remove_husk::RemoveHusk,
];

#[async_trait]
pub trait Op: Sync {
    fn info(&self) -> &'static Operation;

    /// Dims the menu entry, from what the lists already show. The plan checks again, properly.
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String>;

    async fn choices(&self, _cluster: &Arc<Cluster>, _request: &Request) -> Result<Vec<Choice>> {
        Ok(Vec::new())
    }

    /// What the form of an edit opens with, given the config that it edits.
    fn present(&self, _config: &GuestConfig, _is_vm: bool) -> Present {
        Present::default()
    }

    /// Turns a request for several things into a part for each, since plans do not nest.
    async fn expand(&self, _cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Request>> {
        Ok(vec![request.clone()])
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan>;
}

pub fn operations() -> impl Iterator<Item = &'static Operation> {
    ALL.iter().map(|op| op.info())
}

pub fn find(request: &Request) -> Result<&'static dyn Op> {
    let op = ALL.iter().copied().find(|op| op.info().id == request.operation);
    op.ok_or_else(|| Error::usage(format!("there is no operation '{}'", escaped(&request.operation))))
}

pub async fn present(cluster: &Cluster, request: &Request) -> Result<Present> {
    let op = find(request)?;
    let Target::Guest(guest) = &request.target else { return Ok(Present::default()) };
    let place = cluster.locate(guest).await?;
    let reads = Reads::of(&cluster.client, &place).await?;
    let identity = reads.state(&cluster.client, &*cluster.access().await?, &place).identity;
    let settings = reads.next.entries().map(|(key, value)| (key.into(), value.clone())).collect();
    let seen = Seen { guest: guest.clone(), identity, settings };
    Ok(Present { seen: Some(seen), ..op.present(&reads.next, place.is_vm()) })
}

pub fn actions(cluster: &Cluster, subject: Subject<'_>) -> Vec<Action> {
    let access = cluster.known_access().unwrap_or_default();
    let takes_it = |op: &&&dyn Op| op.info().takes.suits(subject);
    let action = |op: &&dyn Op| Action { operation: op.info(), unavailable: op.applies(subject, &access).err() };
    ALL.iter().filter(takes_it).map(action).collect()
}

/// The guest of a menu, if this login has the privilege on it.
fn permitted<'a>(subject: Subject<'a>, access: &Access, privilege: &str) -> Result<&'a Guest, String> {
    let Subject::Guest(guest) = subject else { return Err("not a guest".into()) };
    access.needs(&format!("/vms/{}", guest.id.key), privilege)?;
    Ok(guest)
}

fn unless(obstacle: bool, reason: &str) -> Result<(), String> {
    if obstacle { Err(reason.into()) } else { Ok(()) }
}

fn unlocked(guest: &Guest) -> Result<(), String> {
    unless(guest.is_hibernated(), "hibernated")?;
    guest.lock.as_ref().map_or(Ok(()), |lock| Err(format!("locked ({lock})")))
}

/// What an edit of a VM's config asks.
fn editable_vm(subject: Subject<'_>, access: &Access, privilege: &str) -> Result<(), String> {
    let guest = permitted(subject, access, privilege)?;
    unless(guest.kind != crate::model::GuestKind::Vm, "only for VMs")?;
    unlocked(guest)
}

/// What pause, hibernate and reset all ask.
fn running_vm(subject: Subject<'_>, access: &Access) -> Result<(), String> {
    editable_vm(subject, access, "VM.PowerMgmt")?;
    can_power_down(subject, access)
}

/// What shutdown, reboot and stop all ask.
fn can_power_down(subject: Subject<'_>, access: &Access) -> Result<(), String> {
    let guest = permitted(subject, access, "VM.PowerMgmt")?;
    unless(guest.status == GuestStatus::Stopped, "not running")?;
    unlocked(guest)
}
