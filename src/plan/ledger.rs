//! What a running plan has made. Every change goes to the journal before the plan goes on.

use super::journal::{End, Record, State};
use super::{Ending, Journal, Made, Plan, Recovery};
use crate::model::{Error, Result, SourceId, TaskId};

pub(super) struct Ledger {
    source: SourceId,
    state: State,
    /// A journal that cannot be written must not keep anyone from stopping a guest, so the fault is only told.
    record: std::io::Result<Option<Record>>,
    recovery: Option<Recovery>,
    resumable: bool,
}

impl Ledger {
    pub fn open(plan: &Plan, journal: &Journal) -> Result<Self> {
        let (state, record) = match &plan.continues {
            Some((entry, _)) => {
                let record = journal.reopen(entry).map_err(|why| Error::refused(why.to_string()))?;
                (State { end: None, ..entry.state.clone() }, Ok(Some(record)))
            }
            None if plan.steps.is_empty() => (State::default(), Ok(None)),
            None => {
                let record = journal.begin(&plan.preview().title, plan.request(), plan.resume.as_ref());
                (State::default(), record.map(Some))
            }
        };
        let recovery = plan.continues.as_ref().map(|(_, recovery)| *recovery);
        Ok(Self {
            source: plan.request().target.source().clone(),
            state,
            record,
            recovery,
            resumable: plan.resume.is_some(),
        })
    }

    fn save(&mut self) {
        if let Ok(Some(record)) = &mut self.record
            && let Err(why) = record.save(&self.state)
        {
            self.record = Err(why);
        }
    }

    pub fn made(&self) -> &[Made] {
        &self.state.made
    }

    pub fn is_undo(&self) -> bool {
        self.recovery == Some(Recovery::Undo)
    }

    fn loose(&self) -> &[Made] {
        self.state.made.get(self.state.kept..).unwrap_or_default()
    }

    /// Whether a failure now would take back a new guest.
    pub fn has_loose_guest(&self) -> bool {
        self.recovery.is_none() && self.loose().iter().any(|made| made.new_guest().is_some())
    }

    /// Newest first.
    pub fn to_undo(&self) -> Vec<Made> {
        self.loose().iter().rev().cloned().collect()
    }

    pub fn begin_step(&mut self, title: String) {
        self.state.step = Some(title);
        self.save();
    }

    pub fn follow(&mut self, task: &TaskId) {
        self.state.task = Some(task.clone());
        self.save();
    }

    pub fn record(&mut self, thing: Made) {
        match self.state.made.iter().position(|earlier| thing.replaces(earlier)) {
            Some(index) => self.state.made[index] = thing,
            None if self.loose().iter().any(|whole| thing.is_part_of(whole)) => {}
            None => self.state.made.push(thing),
        }
        self.save();
    }

    pub fn forget(&mut self, thing: &Made) {
        if let Some(index) = self.state.made.iter().position(|earlier| thing.replaces(earlier)) {
            self.state.made.remove(index);
            self.state.kept -= usize::from(index < self.state.kept);
            self.save();
        }
    }

    /// From now on, a failure leaves what has been made so far.
    pub fn commit(&mut self) {
        self.state.kept = self.state.made.len();
        self.save();
    }

    /// Records the ending, and gives the notes on what is left.
    pub fn close(&mut self, ending: &Ending) -> Vec<String> {
        let done = *ending == Ending::Done;
        let open_ended = self.resumable || self.is_undo();
        let settled = done || self.state.made.is_empty() || self.loose().is_empty() && !open_ended;
        let outcome = if done && self.is_undo() { "undone" } else { ending.word() };
        let error = (!done).then(|| ending.error().map_or(ending.to_string(), Error::to_string));
        self.state.end = Some(End { at: jiff::Timestamp::now(), outcome: outcome.into(), error, settled });
        self.save();
        let left = self.state.made.iter().filter(|_| !done).map(|made| format!("Left in place: {made}."));
        let last = match &self.record {
            Err(why) => Some(format!("This plan is not in the history, which cannot be written: {why}")),
            Ok(_) => (!settled).then(|| format!("`{}` can take this plan up again.", self.source.command("history"))),
        };
        left.chain(last).collect()
    }
}
