//! The scan behind a filter with `ip:` or `mac:`.

use std::collections::BTreeMap;

use crate::model::{AddressScanCount, Filter};
use crate::tui::prelude::*;

pub struct AddressScan {
    /// It lasts as long as the filter stays this.
    pub query: String,
    serial: u64,
    tallies: BTreeMap<SourceId, AddressScanCount>,
}

pub fn is_needed(query: &str) -> bool {
    Filter::parse(query, RowKind::Guests).is_ok_and(|filter| filter.before_scan().is_some())
}

impl AddressScan {
    pub fn start(query: &str, cx: &mut Context) -> Option<Self> {
        let (filter, serial) =
            (Filter::parse(query, RowKind::Guests).ok().filter(|_| is_needed(query))?, cx.world.serial());
        let inventories = cx.world.clusters.iter().filter_map(|cluster| cluster.inventory.clone()).collect();
        cx.effect(Effect::ScanAddresses(serial, filter, inventories));
        Some(Self { query: query.into(), serial, tallies: BTreeMap::new() })
    }

    pub fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        if let Broadcast::AddressScanProgressed(serial, source, tally) = broadcast
            && *serial == self.serial
        {
            self.tallies.insert(source.clone(), tally.clone());
            // The rows get their addresses with a refresh.
            if tally.done == tally.total {
                cx.effect(Effect::Refresh(Some(source.clone())));
            }
        }
    }

    pub fn write(&self, doc: &mut Doc) {
        let sum = |count: fn(&AddressScanCount) -> usize| self.tallies.values().map(count).sum::<usize>();
        let (done, total) = (sum(|tally| tally.done), sum(|tally| tally.total));
        if done < total || self.tallies.is_empty() {
            return doc.muted(&format!("Scanning for addresses: {done} of {total}"));
        }
        let first_fault = self.tallies.values().find_map(|tally| tally.first_fault.clone());
        let all = AddressScanCount {
            done,
            total,
            silent: sum(|tally| tally.silent),
            unread: sum(|tally| tally.unread),
            first_fault,
        };
        match all.gaps().join("; ") {
            gaps if gaps.is_empty() => doc.muted(&format!("Scanned {}.", counted(total, "guest"))),
            gaps => doc.signed(Tone::Warning, &format!("Scanned {total}; {gaps}.")),
        }
    }
}
