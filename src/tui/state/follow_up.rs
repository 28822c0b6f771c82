//! What is found out once a plan has ended: why it failed, and whether its fix held.

use crate::model::{Finding, NotChecked, Report, Result, Scope};
use crate::service::Explained;

#[derive(Default)]
pub enum Answer<T> {
    #[default]
    NotAnswer,
    Waiting,
    Ready(T),
}

#[derive(Default)]
pub struct FollowUp {
    /// What the plan is meant to fix.
    pub finding: Option<Finding>,
    pub recheck: Answer<Recheck>,
    pub explained: Answer<Box<Explained>>,
}

pub enum Recheck {
    /// With the errors and warnings that the same thing still has, under other rules.
    Gone(Vec<Finding>),
    /// As it reads now.
    Remains(String),
    /// Why the rule could not tell.
    Unknown(String),
}

impl Recheck {
    pub fn of(finding: &Finding, result: &Result<Report>) -> Self {
        let report = match result {
            Ok(report) => report,
            Err(why) => return Self::Unknown(why.to_string()),
        };
        let alike = || report.findings.iter().filter(|other| other.concern == finding.concern);
        let hides = |skipped: &&NotChecked| {
            let about_it = |guest| skipped.guests.is_empty() || skipped.guests.contains(&guest);
            skipped.rule == finding.rule && finding.guest().is_none_or(about_it)
        };
        if let Some(same) = alike().find(|other| other.rule == finding.rule) {
            Self::Remains(same.summary.clone())
        } else if let Some(skipped) = report.not_checked.iter().find(hides) {
            Self::Unknown(skipped.reason.clone())
        } else if finding.guest().is_none() && report.scope != Scope::Everything {
            Self::Unknown("that takes a full scan".into())
        } else {
            Self::Gone(alike().filter(|other| other.severity.is_problem()).cloned().collect())
        }
    }
}
