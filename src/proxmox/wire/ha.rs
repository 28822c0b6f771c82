//! The high-availability manager's state and rules.

use serde::Deserialize;

use super::lenient::{Num, Str};

/// A row of `/cluster/ha/status/current`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HaRow {
    /// `quorum`, `master`, `fencing`, `lrm` or `service`.
    #[serde(rename = "type")]
    pub kind: Str,
    pub node: Str,
    status: Str,
    pub sid: Str,
    pub state: Str,
    pub group: Str,
    pub failback: Num,
}

impl HaRow {
    /// The state of a manager or of a node's agent, which is told only as `pve1 (active, Fri Jan 2 …)`.
    pub fn condition(&self) -> &str {
        let inside = self.status.raw().split_once('(').map_or("", |(_, inside)| inside);
        inside.split([',', ')']).next().unwrap_or_default()
    }

    pub fn vmid(&self) -> Option<u32> {
        vmid_of(self.sid.raw())
    }
}

/// `vm:100` as 100.
pub fn vmid_of(service: &str) -> Option<u32> {
    service.rsplit(':').next()?.parse().ok()
}

/// A rule, or a group, which is what came before version 9.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HaRuleRow {
    #[serde(alias = "group")]
    pub rule: Str,
    pub resources: Str,
    /// `pve1:2,pve2`, where a higher number is preferred.
    pub nodes: Str,
    #[serde(alias = "restricted")]
    pub strict: Num,
    pub nofailback: Num,
    /// `positive` or `negative`.
    pub affinity: Str,
    pub disable: Num,
    /// A rule that contradicts another is not in force.
    pub errors: Option<serde::de::IgnoredAny>,
}
