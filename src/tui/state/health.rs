//! What the doctor knows of one source, and when it looks again.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{
    Concern, Error, Finding, Inventory, Report, Result, ScanProgress, Severity, StorageId, Subject, Target, between,
};
use crate::service::Board;

/// Up to this many guests, a full scan is light enough to run unasked.
const SMALL: usize = 200;
const RESCAN: Duration = Duration::from_secs(15 * 60);
const RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Health {
    board: Board,
    /// The gravest error or warning on each row.
    marks: HashMap<Concern, Severity>,
    /// The full scan that is running: its serial number, and how far it is.
    pub scan: Option<(u64, ScanProgress)>,
    /// Why the last full scan failed.
    pub fault: Option<Error>,
    began: Option<Timestamp>,
}

pub fn is_small(inventory: &Inventory) -> bool {
    inventory.guests.len() <= SMALL
}

impl Health {
    pub fn board(&self) -> &Board {
        &self.board
    }

    pub fn is_due(&self, inventory: &Inventory, now: Timestamp) -> bool {
        let pause = if self.fault.is_some() { RETRY } else { RESCAN };
        self.scan.is_none() && is_small(inventory) && self.began.is_none_or(|began| between(began, now) >= pause)
    }

    pub fn begin_scan(&mut self, serial: u64, now: Timestamp) {
        (self.scan, self.fault, self.began) = (Some((serial, ScanProgress::default())), None, Some(now));
    }

    pub fn advance_scan(&mut self, serial: u64, progress: ScanProgress) {
        self.scan.iter_mut().filter(|scan| scan.0 == serial).for_each(|scan| scan.1 = progress);
    }

    /// A scan that was cancelled may still answer.
    pub fn end_scan(&mut self, serial: u64, result: Result<Report>) {
        if self.scan.take_if(|scan| scan.0 == serial).is_some() {
            self.fault = result.map(|report| self.scanned(report)).err();
        }
    }

    pub fn quick_checked(&mut self, report: Report, inventory: &Inventory) {
        self.board.quick_checked(report, inventory);
        self.mark_rows();
    }

    pub fn scanned(&mut self, report: Report) {
        self.board.scanned(report);
        self.mark_rows();
    }

    fn mark_rows(&mut self) {
        self.marks.clear();
        // The gravest come first.
        for finding in self.board.findings().iter().filter(|finding| finding.severity.is_problem()) {
            for concern in finding.affects.iter().copied().map(Concern::Guest).chain([finding.concern.clone()]) {
                self.marks.entry(concern).or_insert(finding.severity);
            }
        }
    }

    pub fn mark(&self, subject: Subject<'_>) -> Option<Severity> {
        match subject {
            // The common case, over thousands of rows, without copying.
            Subject::Guest(guest) => self.marks.get(&Concern::Guest(guest.id.key)).copied(),
            Subject::Task(_) => None,
            _ => concerns(&subject.target()).iter().filter_map(|concern| self.marks.get(concern)).min().copied(),
        }
    }

    /// Those about a row, and the errors and warnings that affect it.
    pub fn findings_of(&self, target: &Target) -> Vec<&Finding> {
        let concerns = concerns(target);
        let affects =
            |finding: &Finding| matches!(target, Target::Guest(guest) if finding.affects.contains(&guest.key));
        let applies = |finding: &&Finding| {
            concerns.contains(&finding.concern) || finding.severity.is_problem() && affects(finding)
        };
        self.board.findings().iter().filter(applies).collect()
    }
}

fn concerns(target: &Target) -> Vec<Concern> {
    match target {
        Target::Guest(guest) => vec![Concern::Guest(guest.key)],
        Target::Node(node) => vec![Concern::Node(node.name.clone())],
        Target::Storage(StorageId { name, node, .. }) => {
            [Some(node.clone()), None].map(|node| Concern::Storage { name: name.clone(), node }).into()
        }
        Target::Source(_) | Target::Task(_) | Target::Volume(_) => Vec::new(),
    }
}
