//! What each operation implements, and the checks by which its menu entry is dimmed.

use std::sync::Arc;

use async_trait::async_trait;

use crate::libvirt::host::Host;
use crate::model::{Choice, Field, Guest, GuestStatus, Operation, Present, Request, Result, Subject};
use crate::plan::Plan;

/// An operation's declaration, with the code that plans it.
pub type Registered = (&'static Operation, &'static dyn Op);

#[async_trait]
pub trait Op: Sync {
    /// Decides from the inventory whether the menu entry is dimmed. The plan checks again with live data.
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

pub fn unless(subject: Subject<'_>, obstacle: impl Fn(&Guest) -> bool, reason: &str) -> Result<(), String> {
    if matches!(subject, Subject::Guest(guest) if obstacle(guest)) { Err(reason.into()) } else { Ok(()) }
}

pub fn running(subject: Subject<'_>) -> Result<(), String> {
    unless(subject, |guest| guest.status != GuestStatus::Running, "not running")
}

pub fn stopped(subject: Subject<'_>) -> Result<(), String> {
    unless(subject, |guest| guest.status != GuestStatus::Stopped, "not stopped")
}

pub fn no_template(subject: Subject<'_>) -> Result<(), String> {
    unless(subject, Guest::is_template, "a template")
}

/// The guest's disks, as the values of a field.
pub async fn disk_choices(host: &Host, request: &Request, field: &Field) -> Result<Vec<Choice>> {
    let seen = host.inspect_target(request).await?;
    let choices = seen.next.disks().map(|disk| {
        let block = seen.stats.drive(&disk.target);
        let note = block.and_then(|block| Some(format!("{}, {}", block.capacity?, block.path?.file_name())));
        Choice { field: field.name, value: disk.target.clone(), note: note.unwrap_or_default(), unsuitable: None }
    });
    Ok(choices.collect())
}
