//! The operations, one a file. One that Proxmox has too bears the same id, and takes those of its fields that mean
//! something here.

pub mod boot_disk;
mod clone;
pub mod create;
mod delete_volume;
mod destroy;
pub mod eject;
mod grow;
mod harm;
mod import_disk;
pub mod match_format;
mod pause;
mod power_down;
mod reboot;
mod refresh_pool;
pub mod replace_disk;
mod reset;
pub mod resume;
mod set;
pub mod shutdown;
mod snapshot;
pub mod start;
pub mod start_network;
pub mod start_pool;
mod stop;
mod template;

use std::sync::Arc;

use async_trait::async_trait;

use super::host::Host;
use crate::model::{
    Action, Choice, Error, Field, Group, Guest, GuestStatus, Operation, Present, Request, Result, Subject, Takes,
    escaped,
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
    &reset::Reset,
    &snapshot::Create,
    &snapshot::Rollback,
    &snapshot::Delete,
    &set::Set,
    &grow::Grow,
    &import_disk::ImportDisk,
    &eject::Eject,
    &template::Template,
    &clone::CloneGuest,
    &destroy::Destroy,
    &boot_disk::BootDisk,
    &replace_disk::ReplaceDisk,
    &match_format::MatchFormat,
    &start_network::StartNetwork,
    &start_pool::StartPool,
    &refresh_pool::RefreshPool,
    &delete_volume::Delete,
];

#[async_trait]
pub trait Op: Sync {
    fn info(&self) -> &'static Operation;

    /// Dims the menu entry, from what the lists already show. The plan checks again, properly.
    fn applies(&self, _subject: Subject<'_>) -> Result<(), String> {
        Ok(())
    }

    async fn choices(&self, _host: &Host, _request: &Request) -> Result<Vec<Choice>> {
        Ok(Vec::new())
    }

    async fn present(&self, _host: &Host, _request: &Request) -> Result<Present> {
        Ok(Present::default())
    }

    async fn expand(&self, _host: &Host, request: &Request) -> Result<Vec<Request>> {
        Ok(vec![request.clone()])
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan>;
}

pub fn operations() -> impl Iterator<Item = &'static Operation> {
    ALL.iter().map(|op| op.info())
}

/// A command has the flags of every system. One that would be ignored here is refused.
pub fn find(request: &Request) -> Result<&'static dyn Op> {
    let op = ALL.iter().copied().find(|op| op.info().id == request.operation);
    let op = op.ok_or_else(|| Error::refused(format!("libvirt has no operation '{}'", escaped(&request.operation))))?;
    match request.given().find(|name| op.info().fields.iter().all(|field| field.name != *name)) {
        Some(name) => Err(Error::usage(format!("--{} has no meaning on libvirt", escaped(name)))),
        None => Ok(op),
    }
}

pub fn actions(subject: Subject<'_>) -> Vec<Action> {
    let suited = ALL.iter().filter(|op| op.info().takes.suits(subject));
    suited.map(|op| Action { operation: op.info(), unavailable: op.applies(subject).err() }).collect()
}

const fn power(id: &'static str, title: &'static str, about: &'static str) -> Operation {
    Operation { id, title, about, group: Group::Power, takes: Takes::Guests, fields: &[], urgent: false }
}

fn unless(subject: Subject<'_>, obstacle: impl Fn(&Guest) -> bool, reason: &str) -> Result<(), String> {
    if matches!(subject, Subject::Guest(guest) if obstacle(guest)) { Err(reason.into()) } else { Ok(()) }
}

fn running(subject: Subject<'_>) -> Result<(), String> {
    unless(subject, |guest| guest.status != GuestStatus::Running, "not running")
}

fn stopped(subject: Subject<'_>) -> Result<(), String> {
    unless(subject, |guest| guest.status != GuestStatus::Stopped, "not stopped")
}

fn no_template(subject: Subject<'_>) -> Result<(), String> {
    unless(subject, Guest::is_template, "a template")
}

/// The guest's disks, as the values of a field.
async fn disk_choices(host: &Host, request: &Request, field: &Field) -> Result<Vec<Choice>> {
    let seen = host.inspect_target(request).await?;
    let choices = seen.next.disks().map(|disk| {
        let block = seen.stats.drive(&disk.target);
        let note = block.and_then(|block| Some(format!("{}, {}", block.capacity?, block.path?.file_name())));
        Choice { field: field.name, value: disk.target.clone(), note: note.unwrap_or_default(), unsuitable: None }
    });
    Ok(choices.collect())
}
