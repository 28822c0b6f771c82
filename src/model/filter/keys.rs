//! The keys that each kind of row has, and the words that they take.

use std::fmt;

use crate::model::{GUEST_STATUS_WORDS, LOCK_WORDS, escaped, listed, nearest};

/// What is being filtered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RowKind {
    Guests,
    Nodes,
    Storage,
    Tasks,
    /// Each is about a guest, a node or a storage.
    Findings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Key {
    Tag,
    Node,
    Status,
    Pool,
    Kind,
    Lock,
    Ip,
    Mac,
}

pub(super) const VM_WORDS: &[&str] = &["vm", "qemu"];
pub(super) const CONTAINER_WORDS: &[&str] = &["container", "ct", "lxc"];

impl RowKind {
    fn noun(self) -> &'static str {
        self.into()
    }

    fn keys(self) -> &'static [Key] {
        use Key::*;
        match self {
            Self::Guests | Self::Findings => &[Tag, Node, Status, Pool, Kind, Lock, Ip, Mac],
            Self::Nodes => &[Node, Status],
            Self::Storage | Self::Tasks => &[Node, Status, Kind],
        }
    }

    /// Such as `node: status:`.
    pub fn key_names(self) -> String {
        self.keys().iter().map(Key::to_string).collect::<Vec<_>>().join(" ")
    }

    fn statuses(self) -> Vec<&'static str> {
        match self {
            Self::Guests => [GUEST_STATUS_WORDS, &["hibernated"]].concat(),
            Self::Nodes => vec!["online", "offline", "unknown"],
            Self::Storage => vec!["available", "unknown"],
            Self::Tasks => vec!["running", "ok", "warnings", "failed", "unknown"],
            Self::Findings => [Self::Guests, Self::Nodes, Self::Storage].map(Self::statuses).concat(),
        }
    }
}

impl Key {
    fn name(self) -> &'static str {
        self.into()
    }

    pub fn parse(name: &str, rows: RowKind) -> Result<Self, String> {
        rows.keys().iter().copied().find(|key| key.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let keys = listed(rows.keys());
            format!("'{}:' is not a filter key for {}; the keys are {keys}", escaped(name), rows.noun())
        })
    }

    /// `None` where users name the values. Plugins add kinds of storage and of tasks.
    fn fixed_words(self, rows: RowKind) -> Option<Vec<&'static str>> {
        match (self, rows) {
            (Self::Status, _) => Some(rows.statuses()),
            (Self::Kind, RowKind::Guests) => Some([VM_WORDS, CONTAINER_WORDS, &["template"]].concat()),
            (Self::Lock, _) => Some(LOCK_WORDS.into()),
            _ => None,
        }
    }

    /// Refuses a value that no row can have.
    pub fn check(self, value: &str, rows: RowKind) -> Result<(), String> {
        let shown = escaped(value);
        if let Some(stray) = value.chars().find(|c| !c.is_alphanumeric() && !"-_.+/".contains(*c)) {
            let stray = escaped(stray.to_string());
            return Err(format!("'{self}{shown}' holds '{stray}', which no {} does", self.name()));
        }
        let Some(words) = self.fixed_words(rows) else { return Ok(()) };
        if words.iter().any(|word| word.eq_ignore_ascii_case(value)) {
            return Ok(());
        }
        let help = match nearest(value, words.iter().copied()) {
            Some(word) => format!("did you mean {word}?"),
            None => format!("the valid values are {}", listed(words)),
        };
        Err(format!("'{shown}' is not a {} of {}; {help}", self.name(), rows.noun()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.name())
    }
}
