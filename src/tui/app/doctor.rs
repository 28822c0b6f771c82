//! Where the monitor's events and the doctor's answers go, and what is asked of them after a plan.

use std::collections::BTreeMap;

use super::App;
use crate::service::{MonitorEvent, Recheck, RecheckResult, ScanState};
use crate::tui::prelude::*;
use crate::tui::state::Answer;

impl App {
    pub(super) fn monitor_event(&mut self, source: &SourceId, event: MonitorEvent) {
        let Some(cluster) = self.world.clusters.iter_mut().find(|cluster| cluster.id == *source) else { return };
        match event {
            MonitorEvent::Polled(poll) => {
                cluster.take(poll, self.world.now);
                self.broadcast(&Broadcast::Polled);
            }
            MonitorEvent::Scan(state) => cluster.health.scan = state,
            MonitorEvent::Findings(board, changes) => {
                cluster.health.board = *board;
                if !changes.is_empty() {
                    cluster.health.mark_rows();
                }
                self.broadcast(&Broadcast::FindingsChanged);
            }
        }
    }

    pub(super) fn rechecked(&mut self, job: JobId, results: &[(Finding, RecheckResult)]) {
        for item in self.world.jobs.get_mut(job).into_iter().flat_map(|job| &mut job.items) {
            if let Some((_, result)) = results.iter().find(|(it, _)| Some(it) == item.follow_up.finding.as_ref()) {
                item.follow_up.recheck = Answer::Ready(result.clone());
            }
        }
    }

    /// Cancels the scans that run, or else starts one on every source.
    pub(super) fn toggle_scan(&mut self) {
        let cancels = self.world.clusters.iter().any(|cluster| cluster.health.is_scanning());
        for cluster in self.world.clusters.iter_mut().filter(|cluster| cluster.health.is_scanning() == cancels) {
            // Set here too, so that a second key press need not wait for the monitor.
            cluster.health.scan = if cancels { ScanState::Idle } else { ScanState::Running(Default::default()) };
            let effect = if cancels { DoctorEffect::CancelScan } else { DoctorEffect::Scan };
            self.intents.push(Intent::Effect(Effect::Doctor(cluster.id.clone(), effect)));
        }
        let started = format!("Scan started; {} cancels it.", self.world.key(Command::Scan));
        self.intents.push(Intent::Say(Tone::Good, if cancels { "The scan was cancelled.".into() } else { started }));
    }

    /// Examines what a job has touched, once for each source however many guests it took.
    pub(super) fn recheck(&mut self, id: JobId) {
        let mut rechecks = BTreeMap::<SourceId, Recheck>::new();
        for item in self.world.jobs.get_mut(id).into_iter().flat_map(|job| &mut job.items) {
            let Some(outcome) = item.outcome() else { continue };
            let recheck = rechecks.entry(item.request.target.source().clone()).or_default();
            if recheck.add(&item.request.target, outcome, item.follow_up.finding.as_ref()) {
                item.follow_up.recheck = Answer::Waiting;
            }
        }
        for (source, recheck) in rechecks.into_iter().filter(|(_, recheck)| !recheck.is_empty()) {
            self.intents.push(Intent::Effect(Effect::Doctor(source, DoctorEffect::Recheck(id, recheck))));
        }
    }
}
