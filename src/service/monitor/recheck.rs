//! Checking again after plans have run: what to examine, and whether each fix held.

use std::collections::BTreeSet;

use crate::model::{Error, Finding, Inventory, Report, Result, Scope, Subject, Target};
use crate::plan::{Ending, Outcome};

const NEEDS_FULL_SCAN: &str = "that needs a full scan";

/// What some plans on one source have touched, and the findings that they were to fix.
#[derive(Clone, Debug, Default)]
pub struct Recheck {
    targets: Vec<Target>,
    findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RecheckResult {
    /// With the errors and warnings that the same thing still has.
    Cleared(Vec<Finding>),
    /// With its summary as it reads now.
    Remains(String),
    /// Why the rule could not tell.
    Unknown(String),
}

impl Recheck {
    /// Adds a plan that has ended, and says whether it may have changed anything. One that was refused has not.
    pub fn add(&mut self, target: &Target, outcome: &Outcome, fixes: Option<&Finding>) -> bool {
        let has_run = !matches!(outcome.ending, Ending::Refused(_));
        if has_run {
            self.targets.push(target.clone());
            self.targets.extend(outcome.guests.iter().cloned().map(Target::Guest));
            self.findings.extend(fixes.cloned());
        }
        has_run
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// The guests that were touched. A finding on anything else takes a full scan, which only a small source gets.
    pub(super) fn scope(&self, inventory: Option<&Inventory>, is_small: bool) -> Result<Scope> {
        if is_small && self.findings.iter().any(|finding| finding.guest().is_none()) {
            return Ok(Scope::Everything);
        }
        let guest_of = |target: &Target| match (target, inventory.and_then(|inventory| target.find_in(inventory))) {
            (Target::Guest(guest), _) => Some(guest.key),
            (_, Some(Subject::Task(task))) => task.guest,
            _ => None,
        };
        let touched = self.targets.iter().filter_map(guest_of);
        let guests: BTreeSet<_> = touched.chain(self.findings.iter().filter_map(Finding::guest)).collect();
        if guests.is_empty() { Err(Error::refused(NEEDS_FULL_SCAN)) } else { Ok(Scope::Guests(Vec::from_iter(guests))) }
    }

    /// What became of each finding, by the examination that followed the plans.
    pub fn results(&self, examined: Result<&Report, &Error>) -> Vec<(Finding, RecheckResult)> {
        let result = |finding| match examined {
            Ok(report) => RecheckResult::of(finding, report),
            Err(why) => RecheckResult::Unknown(why.to_string()),
        };
        self.findings.iter().map(|finding| (finding.clone(), result(finding))).collect()
    }
}

impl RecheckResult {
    fn of(finding: &Finding, report: &Report) -> Self {
        let alike = || report.findings.iter().filter(|other| other.concern == finding.concern);
        if let Some(same) = alike().find(|other| other.id() == finding.id()) {
            Self::Remains(same.summary.clone())
        } else if let Some(skipped) = report.not_checked.iter().find(|skipped| skipped.may_hide(finding)) {
            Self::Unknown(skipped.reason.clone())
        } else if report.scope.covers(finding) {
            Self::Cleared(alike().filter(|other| other.severity.is_problem()).cloned().collect())
        } else {
            Self::Unknown(NEEDS_FULL_SCAN.into())
        }
    }

    pub fn describe(&self, finding: &Finding) -> String {
        let (rule, subject) = (finding.rule, finding.subject());
        match self {
            Self::Cleared(_) => format!("Checked again: {rule} no longer finds {subject}."),
            Self::Remains(summary) => format!("Checked again: {rule} still finds {subject}: {summary}"),
            Self::Unknown(why) => format!("Not known whether {rule} still finds {subject}: {why}"),
        }
    }
}
