//! Plays the batch runner's part for the console under test.

use tokio::sync::oneshot;

use super::harness::Harness;
use crate::model::{Preview, Request, Result};
use crate::service::{Batch, BatchEvent, Confirmation, PlanEvent};
use crate::tui::command::JobId;
use crate::tui::event::{Effect, Event};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlanId {
    pub job: JobId,
    pub number: usize,
}

#[derive(Default)]
pub struct Batches {
    /// Each question that is open, with the plans that it would let run.
    asking: Vec<(oneshot::Receiver<Result<()>>, Vec<PlanId>)>,
    pub running: Vec<PlanId>,
}

impl Harness {
    /// Plans every batch that was asked for, and returns the requests.
    pub fn plan_with(&mut self, preview: impl Fn(&Request) -> Preview) -> Vec<Request> {
        let requests = self.plan_without_drawing(preview);
        self.frame();
        requests
    }

    pub fn plan_without_drawing(&mut self, preview: impl Fn(&Request) -> Preview) -> Vec<Request> {
        let batches = self.take(|effect| match effect {
            Effect::Batch(job, Batch::New { stages, .. }, _) => Some((*job, stages[0].requests.clone())),
            _ => None,
        });
        for (job, requests) in &batches {
            self.plan_stage(*job, 0, requests.iter().map(&preview).collect());
        }
        batches.into_iter().flat_map(|(_, requests)| requests).collect()
    }

    /// Its plans are numbered from `first`.
    pub fn plan_stage(&mut self, job: JobId, first: usize, previews: Vec<Preview>) {
        let numbered = || (first..).zip(&previews);
        let mut events = vec![BatchEvent::Listed(previews.iter().map(|preview| preview.request.clone()).collect())];
        events.extend(numbered().map(|(number, it)| BatchEvent::Plan(number, PlanEvent::Planned(it.clone()))));
        if let Some(confirmation) = Confirmation::of(&Vec::from_iter(&previews), &[], first == 0) {
            let (reply, answer) = oneshot::channel();
            let plans = numbered().filter(|(_, it)| !it.steps.is_empty()).map(|(number, _)| PlanId { job, number });
            self.batches.asking.push((answer, plans.collect()));
            events.push(BatchEvent::Confirm(confirmation, reply));
        }
        for event in events {
            self.effects.extend(self.app.update(Event::Batch(job, event), self.now));
        }
    }

    /// Begins the plans that have been confirmed since it was last called.
    pub fn runs(&mut self) -> Vec<PlanId> {
        let confirmed = self.batches.asking.extract_if(.., |(answer, _)| answer.try_recv() == Ok(Ok(())));
        let plans: Vec<_> = confirmed.flat_map(|(_, plans)| plans).collect();
        self.batches.running.extend(&plans);
        for plan in &plans {
            self.report(*plan, PlanEvent::Began);
        }
        plans
    }

    pub fn report(&mut self, plan: PlanId, event: PlanEvent) -> &mut Self {
        if matches!(event, PlanEvent::Ended(_)) {
            self.batches.running.retain(|other| *other != plan);
        }
        self.send(Event::Batch(plan.job, BatchEvent::Plan(plan.number, event)))
    }
}
