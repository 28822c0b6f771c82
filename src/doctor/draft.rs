use crate::model::{AutoFix, Concern, Fix, GuestKey, Request, Severity, ShellCommand, Text};

/// A finding as a rule writes it. The runner adds the rule, the time, and the guest or node that was being checked.
#[derive(Clone, Debug)]
pub struct FindingDraft {
    pub(super) severity: Severity,
    pub(super) summary: String,
    pub(super) concern: Option<Concern>,
    pub(super) part: Option<Text>,
    pub(super) affects: Vec<GuestKey>,
    pub(super) evidence: Vec<String>,
    pub(super) cause: String,
    pub(super) advice: Vec<String>,
    pub(super) fixes: Vec<Fix>,
    pub(super) by_hand: Vec<ShellCommand>,
}

impl FindingDraft {
    pub fn new(severity: Severity, summary: impl Into<String>, cause: impl Into<String>) -> Self {
        Self {
            severity,
            summary: summary.into(),
            cause: cause.into(),
            concern: None,
            part: None,
            affects: Vec::new(),
            evidence: Vec::new(),
            advice: Vec::new(),
            fixes: Vec::new(),
            by_hand: Vec::new(),
        }
    }

    pub fn about(self, concern: Concern) -> Self {
        Self { concern: Some(concern), ..self }
    }

    /// Needed where a check may find several things on one concern, so that each has an id of its own.
    pub fn part(self, part: impl Into<Text>) -> Self {
        Self { part: Some(part.into()), ..self }
    }

    pub fn affects(mut self, guests: impl IntoIterator<Item = GuestKey>) -> Self {
        self.affects.extend(guests);
        self
    }

    pub fn evidence(self, evidence: impl Into<String>) -> Self {
        self.evidence_all([evidence.into()])
    }

    pub fn evidence_all(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn advise(mut self, paragraph: impl Into<String>) -> Self {
        self.advice.push(paragraph.into());
        self
    }

    pub fn fix(mut self, auto_fix: AutoFix, label: impl Into<String>, request: Request) -> Self {
        self.fixes.push(Fix { label: label.into(), request, auto_fix });
        self
    }

    pub fn by_hand(mut self, commands: impl IntoIterator<Item = ShellCommand>) -> Self {
        self.by_hand.extend(commands);
        self
    }
}
