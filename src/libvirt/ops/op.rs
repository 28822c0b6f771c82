//! What each operation implements, and the checks by which its menu entry is dimmed.

use std::sync::Arc;

use crate::libvirt::host::Host;
use crate::libvirt::inspect::InspectedDomain;
use crate::libvirt::survey::Survey;
use crate::model::{Choice, Field, Guest, GuestStatus, Operation, Prefill, Request, Result, Subject, boxed_trait};
use crate::plan::Plan;

/// An operation's declaration, with the code that plans it.
pub type Registered = (&'static Operation, &'static dyn DynOp);

pub trait Op: Send + Sync {
    /// Decides from the inventory whether the menu entry is dimmed. The plan checks again with live data.
    fn applies(&self, _subject: Subject<'_>) -> Result<(), String> {
        Ok(())
    }

    fn choices(&self, _host: &Host, _request: &Request) -> impl Future<Output = Result<Vec<Choice>>> + Send {
        async { Ok(Vec::new()) }
    }

    fn prefill(&self, _host: &Host, _request: &Request) -> impl Future<Output = Result<Prefill>> + Send {
        async { Ok(Prefill::default()) }
    }

    fn expand(&self, _host: &Host, request: &Request) -> impl Future<Output = Result<Vec<Request>>> + Send {
        async { Ok(vec![request.clone()]) }
    }

    fn plan(&self, host: &Arc<Host>, request: &Request) -> impl Future<Output = Result<Plan>> + Send;
}

boxed_trait! {
    DynOp: Op {
        fn applies(subject: Subject<'_>) -> Result<(), String>;
    } async<'a> {
        fn choices(host: &'a Host, request: &'a Request) -> Result<Vec<Choice>>;
        fn prefill(host: &'a Host, request: &'a Request) -> Result<Prefill>;
        fn expand(host: &'a Host, request: &'a Request) -> Result<Vec<Request>>;
        fn plan(host: &'a Arc<Host>, request: &'a Request) -> Result<Plan>;
    }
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

/// [`Host::begin`], side by side with a survey of the host.
pub async fn begin_with_survey(host: &Host, request: &Request, words: &str) -> Result<(Plan, InspectedDomain, Survey)> {
    let ((plan, inspected), survey) = tokio::try_join!(host.begin(request, words), Survey::take(host))?;
    Ok((plan, inspected, survey))
}

/// The guest's disks, as the values of a field.
pub async fn disk_choices(host: &Host, request: &Request, field: &Field) -> Result<Vec<Choice>> {
    let inspected = host.inspect_target(request).await?;
    let choices = inspected.next.disks().map(|disk| {
        let block = inspected.stats.drive(&disk.target);
        let note = block.and_then(|block| Some(format!("{}, {}", block.capacity?, block.path?.file_name())));
        Choice { field: field.name, value: disk.target.clone(), note: note.unwrap_or_default(), unsuitable: None }
    });
    Ok(choices.collect())
}
