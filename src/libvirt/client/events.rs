//! What the daemon has announced since this process connected. It keeps no history of its own.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::libvirt::rpc::{Decode, Domain, Frame, Uuid};
use crate::model::{Mark, Text};

/// Lifecycle, reset, I/O error and agent.
pub(super) const WANTED: [u32; 4] = [0, 1, 6, 18];
const MOST_KEPT: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    Lifecycle { kind: u32, detail: u32 },
    Reset,
    IoError { path: Text, reason: Text },
    Agent { is_connected: bool },
}

#[derive(Clone, Debug)]
pub struct Event {
    /// Counts up from 1.
    pub number: u64,
    pub at: Timestamp,
    pub domain: Domain,
    pub what: EventKind,
}

#[derive(Default)]
pub struct Events(Mutex<VecDeque<Event>>);

fn decode(procedure: u32, mut body: &[u8]) -> Option<(Domain, EventKind)> {
    let body = &mut body;
    let (_subscription, domain): (u32, _) = Decode::decode(body)?;
    let what = match procedure {
        318 => Decode::decode(body).map(|(kind, detail)| EventKind::Lifecycle { kind, detail })?,
        319 => EventKind::Reset,
        324 => {
            <(Text, Text, u32, Text)>::decode(body).map(|(path, _, _, reason)| EventKind::IoError { path, reason })?
        }
        348 => EventKind::Agent { is_connected: u32::decode(body)? == 1 },
        _ => return None,
    };
    Some((domain, what))
}

impl Events {
    pub(super) fn record(&self, frame: &Frame) {
        let Some((domain, what)) = decode(frame.procedure, &frame.body) else { return };
        let mut events = self.0.lock();
        let number = events.back().map_or(0, |last| last.number) + 1;
        events.push_back(Event { number, at: Timestamp::now(), domain, what });
        if events.len() > MOST_KEPT {
            events.pop_front();
        }
    }

    pub fn last_number(&self) -> u64 {
        self.0.lock().back().map_or(0, |last| last.number)
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Event> {
        self.0.lock().iter().cloned().collect()
    }

    /// An id for this process, and each event in which the domain was undefined rather than renamed.
    pub fn removals(&self, domain: Uuid) -> (Text, BTreeSet<Text>) {
        static LISTENER: LazyLock<Mark> = LazyLock::new(Mark::random);
        let events = self.0.lock();
        let is_removal =
            |it: &&Event| it.domain.uuid == domain && it.what == EventKind::Lifecycle { kind: 1, detail: 0 };
        (LISTENER.to_string().into(), events.iter().filter(is_removal).map(|it| it.number.to_string().into()).collect())
    }

    /// What followed the first reset of the domain after the event of that number; `None` if there was none.
    pub fn since_reset(&self, domain: Uuid, number: u64) -> Option<Vec<EventKind>> {
        let mut later = self.all().into_iter().filter(|event| event.number > number && event.domain.uuid == domain);
        later.find(|event| event.what == EventKind::Reset)?;
        Some(later.map(|event| event.what).collect())
    }
}

impl EventKind {
    pub fn is_trouble(&self) -> bool {
        matches!(
            self,
            Self::IoError { .. }
                | Self::Lifecycle { kind: 3, detail: 2 | 3 }
                | Self::Lifecycle { kind: 5, detail: 2 | 5 }
                | Self::Lifecycle { kind: 8, .. }
        )
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reset => "reset",
            Self::IoError { path, reason } => return write!(f, "I/O error on {path} {reason}"),
            Self::Agent { is_connected: true } => "agent connected",
            Self::Agent { is_connected: false } => "agent disconnected",
            Self::Lifecycle { kind, detail } => match (kind, detail) {
                (0, 0) => "defined",
                (0, _) => "definition changed",
                (1, _) => "undefined",
                (2, _) => "started",
                (3, 2) => "frozen on an I/O error",
                (3, 3) => "paused by its watchdog",
                (3, _) => "paused",
                (4, _) => "resumed",
                (5, 1) => "power cut",
                (5, 2 | 5) | (8, _) => "crashed",
                (5, 3) => "migrated away",
                (5, 4) => "hibernated",
                (5, _) => "stopped",
                (6, _) => "shutting down",
                (7, _) => "asleep",
                _ => "changed its state",
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{Parser, assert_drawable, try_mangled};

    const PARSERS: &[Parser] = &[Parser {
        name: "event",
        samples: &[
            b"\0\0\0\x01\0\0\0\x01a\0\0\0abcdefghijklmnop\0\0\0\x01\0\0\0\x02/a\0\0\0\0\0\0\0\0\0\x01\0\0\0\x04full",
        ],
        check: any_event,
    }];

    fn any_event(body: &[u8]) {
        let read = [318, 319, 324, 348].map(|procedure| decode(procedure, body));
        read.iter().flatten().for_each(|(_, what)| assert_drawable(what));
    }

    #[test]
    fn mangled_events() {
        try_mangled(PARSERS);
    }
}
