//! What is on a server, by whose it is.

use std::collections::BTreeMap;

use super::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// Other guests, their volumes, and files that no operation was aimed at.
    Others,
    /// The guest's config, pending changes, snapshots and node.
    Settings,
    /// Whether the guest runs, and as which process.
    Power,
    /// The guest's disks, and a volume that the operation is aimed at.
    Disks,
    /// How large those are.
    DiskSizes,
    /// What a plan has made.
    Made,
}

pub const ITS_GUEST: &[Part] = &[Part::Settings, Part::Power, Part::Disks, Part::DiskSizes];
pub const EVERYTHING: &[Part] = &[Part::Others, Part::Settings, Part::Power, Part::Disks, Part::DiskSizes, Part::Made];

/// Each thing by its name, with text that changes whenever it does.
#[derive(Default)]
pub struct State(BTreeMap<(Part, String), String>);

impl State {
    pub fn note(&mut self, part: Part, name: impl ToString, value: impl ToString) {
        self.0.insert((part, name.to_string()), value.to_string());
    }

    pub fn has(&self, part: Part) -> bool {
        self.0.keys().any(|key| key.0 == part)
    }

    /// Fails if anything in these parts is gone or different in `later`.
    pub fn is_kept_in(&self, later: &Self, parts: &[Part]) -> Verdict {
        let things = self.0.iter().filter(|((part, _), _)| parts.contains(part));
        complain(things.filter_map(|(key, old)| match later.0.get(key) {
            None => Some(format!("{} is gone", key.1)),
            Some(new) if new != old => Some(format!("{} has changed{}", key.1, difference(old, new))),
            Some(_) => None,
        }))
    }

    /// Fails if `later` has anything new in these parts.
    pub fn gains_nothing_in(&self, later: &Self, parts: &[Part]) -> Verdict {
        let new = later.0.keys().filter(|key| parts.contains(&key.0) && !self.0.contains_key(key));
        complain(new.map(|(_, name)| format!("{name} has appeared")))
    }

    pub fn is_same_in(&self, later: &Self, parts: &[Part]) -> Verdict {
        self.is_kept_in(later, parts).and(self.gains_nothing_in(later, parts))
    }
}

fn complain(faults: impl Iterator<Item = String>) -> Verdict {
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
}

fn difference(old: &str, new: &str) -> String {
    let only_in = |one: &str, other: &str, sign: char| -> String {
        let lines = one.lines().filter(|line| other.lines().all(|kept| kept != *line));
        lines.take(3).map(|line| format!(" {sign}[{}]", line.trim())).collect()
    };
    only_in(old, new, '-') + &only_in(new, old, '+')
}
