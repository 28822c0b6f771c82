//! The known failures, as data: one TOML file for each area.
//!
//! The causes and remedies are model-written. Each entry's `source` is the public source file or report that shows
//! the failure; its other patterns cover the same failure in other releases and tools. Samples are made-up instances
//! of those wordings, and are the entry's test.
//!
//! Patterns are described in [`super::pattern`], and the placeholders in causes and remedies in [`super::names`].

use std::sync::LazyLock;

use serde::Deserialize;

use super::pattern::Pattern;

pub(super) const AREAS: &[(&str, &str)] = &[
    ("guests", include_str!("guests.toml")),
    ("locks", include_str!("locks.toml")),
    ("start, QEMU and KVM", include_str!("start.toml")),
    ("passthrough", include_str!("passthrough.toml")),
    ("storage", include_str!("storage.toml")),
    ("LVM, ZFS, Ceph and LINSTOR", include_str!("pools.toml")),
    ("templates, clones and images", include_str!("templates.toml")),
    ("snapshots", include_str!("snapshots.toml")),
    ("backup and restore", include_str!("backup.toml")),
    ("migration and replication", include_str!("migration.toml")),
    ("containers", include_str!("containers.toml")),
    ("cluster and certificates", include_str!("cluster.toml")),
    ("permissions", include_str!("permissions.toml")),
    ("updates", include_str!("updates.toml")),
    ("libvirt", include_str!("libvirt.toml")),
];

/// How specific an entry is. If several entries match a text, the highest rank wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rank {
    /// Only which step failed.
    Fallback,
    /// A broad kind of failure that other entries narrow down.
    General,
    #[default]
    Specific,
    /// A root cause that makes other specific errors appear, or a special case of one.
    Decisive,
}

#[derive(Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub(super) struct Failure {
    pub id: String,
    #[serde(skip)]
    #[cfg_attr(not(test), expect(dead_code, reason = "read when the reference is generated"))]
    pub area: &'static str,
    #[serde(default)]
    pub rank: Rank,
    pub topic: Option<Topic>,
    /// Tasks also log this and carry on, so in a log it counts only on a line that states the outcome.
    #[serde(default)]
    pub only_as_outcome: bool,
    /// The most telling first.
    pub patterns: Vec<Pattern>,
    pub cause: String,
    pub remedy: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "read when the reference is generated"))]
    pub source: String,
    #[cfg(test)]
    #[serde(rename = "sample")]
    pub samples: Vec<super::tests::Sample>,
}

pub(super) fn parse(file: &str) -> Result<Vec<Failure>, toml::de::Error> {
    #[derive(Deserialize)]
    struct File {
        entry: Vec<Failure>,
    }
    toml::from_str::<File>(file).map(|file| file.entry)
}

pub(super) fn failures() -> &'static [Failure] {
    static FAILURES: LazyLock<Vec<Failure>> = LazyLock::new(|| {
        // A test proves that every file parses.
        let area = |&(area, file)| parse(file).into_iter().flatten().map(move |failure| Failure { area, ..failure });
        AREAS.iter().flat_map(area).collect()
    });
    &FAILURES
}

/// What to look up in the cluster, to say whether a cause still holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Lock,
    Quorum,
}
