use std::time::Duration;

use crate::model::{Guest, GuestKey, Traffic};

/// Turns traffic counters into rates. The counters move once a sample, not once a poll,
/// so the time between two samples is taken from the uptime that came with them.
#[derive(Default)]
pub struct Rates(Vec<(GuestKey, Sample)>);

#[derive(Clone, Copy)]
struct Sample {
    uptime: Duration,
    totals: Traffic,
    rates: Option<Traffic>,
}

/// An uptime that falls by less than this is an older sample served again, not a restart.
pub const REPLAYED: Duration = Duration::from_secs(30);

impl Rates {
    /// The guests are sorted by key, as in an inventory.
    pub fn update(&mut self, guests: &mut [Guest]) {
        let earlier = std::mem::replace(&mut self.0, Vec::with_capacity(guests.len()));
        let last = |key| earlier.binary_search_by_key(&key, |(key, _)| *key).ok().map(|index| &earlier[index].1);
        for guest in guests.iter_mut().filter(|guest| guest.status.is_up()) {
            let (Some(uptime), Some(totals)) = (guest.uptime, guest.totals) else { continue };
            let sample = match last(guest.id.key) {
                Some(last) if uptime > last.uptime => Sample { uptime, totals, rates: last.rates_to(uptime, totals) },
                Some(last) if last.uptime - uptime < REPLAYED => *last,
                _ => Sample { uptime, totals, rates: None },
            };
            guest.rates = sample.rates;
            self.0.push((guest.id.key, sample));
        }
    }
}

impl Sample {
    fn rates_to(&self, uptime: Duration, totals: Traffic) -> Option<Traffic> {
        let seconds = (uptime - self.uptime).as_secs();
        let rate = |now: u64, then: u64| now.checked_sub(then)?.checked_div(seconds);
        Some(Traffic {
            net_in: rate(totals.net_in, self.totals.net_in)?,
            net_out: rate(totals.net_out, self.totals.net_out)?,
            disk_read: rate(totals.disk_read, self.totals.disk_read)?,
            disk_write: rate(totals.disk_write, self.totals.disk_write)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{GuestId, GuestKind, GuestStatus, SourceId};

    #[test]
    fn a_rate_holds_between_samples_and_is_unknown_after_a_restart() {
        let mut rates = Rates::default();
        let seen =
            [(100, 0), (100, 0), (110, 5000), (110, 5000), (100, 0), (120, 5000), (3, 10)].map(|(uptime, net_in)| {
                let mut guests = [Guest {
                    status: GuestStatus::Running,
                    uptime: Some(Duration::from_secs(uptime)),
                    totals: Some(Traffic { net_in, ..Traffic::default() }),
                    ..Guest::unknown(GuestId::with_vmid(&SourceId::new("lab"), 100), "pve1".into(), GuestKind::Vm)
                }];
                rates.update(&mut guests);
                guests[0].rates.map(|rates| rates.net_in)
            });
        assert_eq!(seen, [None, None, Some(500), Some(500), Some(500), Some(0), None]);
    }
}
