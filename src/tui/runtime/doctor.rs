//! Does the doctor's reading for one source.

use tokio::task::JoinHandle;

use super::Sender;
use super::request_slot::RequestSlot;
use crate::model::{GuestKey, Scope};
use crate::service::{Explained, Outcome, Poll, Recognition, Source};
use crate::tui::event::{Broadcast, DoctorEffect, DoctorEvent, Event};

pub struct DoctorWorker {
    source: Source,
    events: Sender,
    scan: Option<JoinHandle<()>>,
    explaining: RequestSlot,
    sampling: RequestSlot,
}

pub fn deliver(poll: Poll, source: &Source, events: &Sender) {
    let inventory = poll.result.as_ref().ok().cloned();
    _ = events.send(Event::Poll(poll));
    if let Some(inventory) = inventory {
        let (source, events) = (source.clone(), events.clone());
        // On a large cluster even the quick rules would hold up a key.
        tokio::task::spawn_blocking(move || {
            let quick_checked = DoctorEvent::QuickChecked(source.glance(&inventory), inventory);
            _ = events.send(Event::Doctor(source.id().clone(), quick_checked));
        });
    }
}

impl DoctorWorker {
    pub fn new(source: Source, events: Sender) -> Self {
        Self { source, events, scan: None, explaining: RequestSlot::new(), sampling: RequestSlot::new() }
    }

    pub fn perform(&mut self, effect: DoctorEffect) {
        let (source, events) = (self.source.clone(), self.events.clone());
        let (id, reports) = (source.id().clone(), events.clone());
        let report = move |event| _ = reports.send(Event::Doctor(id.clone(), event));
        let send = move |broadcast| _ = events.send(Event::Broadcast(broadcast));
        match effect {
            DoctorEffect::Scan(serial) => {
                self.cancel_scan();
                self.scan = Some(tokio::spawn(async move {
                    let advance = |progress| report(DoctorEvent::Progress(serial, progress));
                    let result = source.examine(Scope::Everything, &advance).await;
                    report(DoctorEvent::Scanned(serial, result));
                }));
            }
            DoctorEffect::CancelScan => self.cancel_scan(),
            DoctorEffect::Recheck(job, scope) => {
                tokio::spawn(async move {
                    let result = source.examine(scope, &|_| {}).await;
                    report(DoctorEvent::Rechecked(job, result));
                });
            }
            DoctorEffect::ExplainOutcome(plan, outcome, guest) => {
                tokio::spawn(async move {
                    let explained = explain(&source, &outcome, guest).await;
                    report(DoctorEvent::Explained(plan, explained));
                });
            }
            DoctorEffect::ExplainTask(serial, task) => self.explaining.offer(async move {
                let result = source.explain_task(&task).await;
                send(Broadcast::Explained(serial, result.map(|(_, explained)| Box::new(explained))));
            }),
            DoctorEffect::Why(serial, guest) => self.sampling.offer(async move {
                let result = source.why(&guest).await;
                send(Broadcast::Diagnosed(serial, result));
            }),
        }
    }

    fn cancel_scan(&mut self) {
        self.scan.take().into_iter().for_each(|scan| scan.abort());
    }
}

/// What is not recognised still has its likeliest lines, if a task of the plan failed.
async fn explain(source: &Source, outcome: &Outcome, guest: Option<GuestKey>) -> Box<Explained> {
    let mut explained = source.explain_outcome(outcome, guest).await;
    if let (None, Some(task)) = (&explained, &outcome.task) {
        let read = source.explain_task(task).await.ok();
        explained = read.filter(|(state, _)| state.failure().is_some()).map(|(_, explained)| explained);
    }
    let unknown = Explained { verdict: Recognition::Unknown { likely_lines: Vec::new() }, live_facts: Vec::new() };
    Box::new(explained.unwrap_or(unknown))
}
