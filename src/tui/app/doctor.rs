//! When the doctor is called, and where its answers go.

use std::collections::BTreeMap;

use super::App;
use crate::model::{GuestKey, Scope, SourceId, Subject, Target};
use crate::service::Ending;
use crate::tui::command::Command;
use crate::tui::event::{Broadcast, DoctorEffect, DoctorEvent, Effect};
use crate::tui::state::{Answer, Item, JobId, PlanId, Recheck, World, is_small};
use crate::tui::view::{Intent, Tone};

impl App {
    fn ask_doctor(&mut self, source: SourceId, effect: DoctorEffect) {
        self.intents.push(Intent::Effect(Effect::Doctor(source, effect)));
    }

    pub(super) fn doctor_event(&mut self, source: SourceId, event: DoctorEvent) {
        let world = &mut self.world;
        let Some(at) = world.clusters.iter().position(|cluster| cluster.id == source) else { return };
        let health = &mut world.clusters[at].health;
        match event {
            DoctorEvent::Progress(serial, progress) => return health.advance_scan(serial, progress),
            DoctorEvent::Explained(plan, explained) => {
                let item = world.jobs.get_mut(plan.job).and_then(|job| job.items.get_mut(plan.index));
                if let Some(item) = item {
                    item.follow_up.explained = Answer::Ready(explained);
                }
                return;
            }
            DoctorEvent::QuickChecked(report, inventory) => {
                health.quick_checked(report, &inventory);
                if health.is_due(&inventory, world.now) {
                    self.scan(at);
                }
            }
            DoctorEvent::Scanned(serial, result) => health.end_scan(serial, result),
            DoctorEvent::Rechecked(job, result) => {
                let items = world.jobs.get_mut(job).into_iter().flat_map(|job| &mut job.items);
                for after in items.map(|item| &mut item.follow_up) {
                    if let Some(finding) = after.finding.as_ref().filter(|finding| finding.source == source) {
                        after.recheck = Answer::Ready(Recheck::of(finding, &result));
                    }
                }
                result.into_iter().for_each(|report| health.scanned(report));
            }
        }
        self.broadcast(&Broadcast::FindingsChanged);
    }

    fn scan(&mut self, at: usize) {
        let serial = self.world.serial();
        self.world.clusters[at].health.begin_scan(serial, self.world.now);
        self.ask_doctor(self.world.clusters[at].id.clone(), DoctorEffect::Scan(serial));
    }

    /// Cancels the scans that run, or else starts one on every source.
    pub(super) fn toggle_scan(&mut self) {
        let clusters = self.world.clusters.iter_mut();
        let running: Vec<_> =
            clusters.filter_map(|cluster| cluster.health.scan.take().map(|_| cluster.id.clone())).collect();
        let message = if running.is_empty() {
            (0..self.world.clusters.len()).for_each(|at| self.scan(at));
            format!("Scan started; {} cancels it.", self.world.key(Command::Scan))
        } else {
            running.into_iter().for_each(|source| self.ask_doctor(source, DoctorEffect::CancelScan));
            "The scan was cancelled.".into()
        };
        self.intents.push(Intent::Say(Tone::Good, message));
    }

    pub(super) fn explain_failure(&mut self, plan: PlanId) {
        let job = self.world.jobs.get(plan.job).filter(|job| !job.cancelled);
        let Some(item) = job.and_then(|job| job.items.get(plan.index)) else { return };
        let Some(outcome) = item.outcome().filter(|outcome| matches!(outcome.ending, Ending::Failed(_))) else {
            return;
        };
        let effect = DoctorEffect::ExplainOutcome(plan, Box::new(outcome.clone()), guest_of(item, &self.world));
        self.ask_doctor(item.request.target.source().clone(), effect);
        if let Some(job) = self.world.jobs.get_mut(plan.job) {
            job.items[plan.index].follow_up.explained = Answer::Waiting;
        }
    }

    /// Examines what a job has touched, once for each source however many guests it took.
    pub(super) fn recheck(&mut self, id: JobId) {
        let (world, mut scopes) = (&self.world, BTreeMap::<SourceId, Scope>::new());
        for item in world.jobs.get(id).into_iter().flat_map(|job| &job.items).filter(|item| has_run(item)) {
            let (source, finding) = (item.request.target.source(), item.follow_up.finding.as_ref());
            let small = world.cluster(source).and_then(|cluster| cluster.inventory.as_deref()).is_some_and(is_small);
            let made = item.outcome().into_iter().flat_map(|outcome| &outcome.guests).map(|guest| guest.key);
            match scopes.entry(source.clone()).or_insert(Scope::Guests(Vec::new())) {
                scope if small && finding.is_some_and(|finding| finding.guest().is_none()) => {
                    *scope = Scope::Everything
                }
                Scope::Guests(guests) => {
                    guests.extend(made.chain(guest_of(item, world)).chain(finding.and_then(|finding| finding.guest())));
                    guests.sort_unstable();
                    guests.dedup();
                }
                Scope::Everything => {}
            }
        }
        scopes.retain(|_, scope| *scope != Scope::Guests(Vec::new()));
        for item in self.world.jobs.get_mut(id).into_iter().flat_map(|job| &mut job.items) {
            if has_run(item) && scopes.contains_key(item.request.target.source()) {
                item.follow_up.recheck = Answer::Waiting;
            }
        }
        scopes.into_iter().for_each(|(source, scope)| self.ask_doctor(source, DoctorEffect::Recheck(id, scope)));
    }
}

fn has_run(item: &Item) -> bool {
    item.outcome().is_some_and(|outcome| !matches!(outcome.ending, Ending::Refused(_)))
}

fn guest_of(item: &Item, world: &World) -> Option<GuestKey> {
    if let Target::Guest(guest) = &item.request.target {
        return Some(guest.key);
    }
    match world.find(&item.request.target)? {
        Subject::Task(task) => task.guest,
        _ => None,
    }
}
