//! Watches one source, and does the doctor's reading for it.

use super::Sender;
use super::request_slot::RequestSlot;
use crate::service::{Monitor, Source};
use crate::tui::event::{Broadcast, DoctorEffect, DoctorEvent, Event};

pub struct DoctorWorker {
    pub monitor: Monitor,
    source: Source,
    events: Sender,
    explaining: RequestSlot,
    sampling: RequestSlot,
}

impl DoctorWorker {
    pub fn new(source: Source, events: Sender) -> Self {
        let (id, sender) = (source.id().clone(), events.clone());
        let monitor = Monitor::spawn(source.clone(), move |event| _ = sender.send(Event::Monitor(id.clone(), event)));
        Self { monitor, source, events, explaining: RequestSlot::new(), sampling: RequestSlot::new() }
    }

    pub fn perform(&self, effect: DoctorEffect) {
        let (source, events, reports) = (self.source.clone(), self.events.clone(), self.events.clone());
        let report = move |event| _ = reports.send(Event::Doctor(event));
        let send = move |broadcast| _ = events.send(Event::Broadcast(broadcast));
        match effect {
            DoctorEffect::Scan => self.monitor.scan(),
            DoctorEffect::CancelScan => self.monitor.cancel_scan(),
            DoctorEffect::Recheck(job, recheck) => {
                let answer = self.monitor.recheck(recheck);
                tokio::spawn(async move { report(DoctorEvent::Rechecked(job, answer.await.unwrap_or_default())) });
            }
            DoctorEffect::ExplainTask(serial, task) => self.explaining.submit(async move {
                let result = source.explain_task(&task).await;
                send(Broadcast::Explained(serial, result.map(|(_, explained)| Box::new(explained))));
            }),
            DoctorEffect::Why(serial, guest) => self.sampling.submit(async move {
                let result = source.why(&guest).await;
                send(Broadcast::Diagnosed(serial, result));
            }),
        }
    }
}
