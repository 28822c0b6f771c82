//! Why a guest is slow or cannot be reached.

use serde::Serialize;

use crate::model::GuestId;

/// Every check that applies to the guest is in exactly one of the three lists. All text is safe to draw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub guest: GuestId,
    /// The likeliest first.
    pub causes: Vec<Cause>,
    pub ruled_out: Vec<RuledOut>,
    pub not_checked: Vec<UncheckedCause>,
}

/// What a cause does to the guest, the most severe first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Impact {
    /// The guest cannot work, or cannot be reached.
    Blocks,
    Slows,
    /// It was seen, but nothing measured ties it to this guest's trouble.
    Possible,
}

impl Impact {
    pub fn word(self) -> &'static str {
        match self {
            Self::Blocks => "blocks it",
            Self::Slows => "slows it",
            Self::Possible => "may matter",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub id: &'static str,
    pub impact: Impact,
    pub summary: String,
    /// What was seen, a line each.
    pub figures: Vec<String>,
    pub remedy: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RuledOut {
    pub id: &'static str,
    pub figure: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UncheckedCause {
    pub id: &'static str,
    pub reason: String,
}
