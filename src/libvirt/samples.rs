//! libvirt gives counters, and keeps no history. Rates and charts come from what this process has seen.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::rpc::Stats;
use crate::model::{Chart, Guest, GuestKey, Node, Series, Size, Subject, Timeframe, Traffic, Unit};

/// Over less than this, a rate is noise.
const SHORTEST: Duration = Duration::from_secs(1);
/// A chart has a point for each such span of the last hour.
const SPAN: i64 = 30;
const POINTS: i64 = 3600 / SPAN;

#[derive(Default)]
pub struct Samples {
    guests: HashMap<GuestKey, Track>,
    host: Track,
}

#[derive(Default)]
struct Track {
    counters: Option<Counters>,
    latest: Point,
    /// By the number of their span.
    history: VecDeque<(i64, Point)>,
}

#[derive(Clone, Copy)]
struct Counters {
    at: Instant,
    /// The domain's numeric id, which changes when it is started again.
    run: i32,
    busy_nanoseconds: u64,
    traffic: Option<Traffic>,
}

#[derive(Clone, Copy, Default)]
struct Point {
    cpu: Option<f64>,
    memory: Option<Size>,
    rates: Option<Traffic>,
}

impl Track {
    fn take(&mut self, now: Counters, cores: Option<u32>, memory: Option<Size>) -> Point {
        let earlier = self.counters.filter(|earlier| earlier.run == now.run);
        if earlier.is_some_and(|earlier| now.at - earlier.at < SHORTEST) {
            return self.latest;
        }
        let rate =
            |then: Counters, from: u64, to: u64| Some(to.checked_sub(from)? as f64 / (now.at - then.at).as_secs_f64());
        let cpu = earlier.zip(cores.filter(|cores| *cores > 0)).and_then(|(then, cores)| {
            Some((rate(then, then.busy_nanoseconds, now.busy_nanoseconds)? / 1e9 / f64::from(cores)).min(1.0))
        });
        let rates = earlier.and_then(|then| {
            let (from, to) = then.traffic.zip(now.traffic)?;
            Some(Traffic {
                net_in: rate(then, from.net_in, to.net_in)? as u64,
                net_out: rate(then, from.net_out, to.net_out)? as u64,
                disk_read: rate(then, from.disk_read, to.disk_read)? as u64,
                disk_write: rate(then, from.disk_write, to.disk_write)? as u64,
            })
        });
        (self.counters, self.latest) = (Some(now), Point { cpu, memory, rates });
        let span = Timestamp::now().as_second() / SPAN;
        self.history.retain(|(earlier, _)| (span - POINTS..span).contains(earlier));
        self.history.push_back((span, self.latest));
        self.latest
    }

    fn series(&self, name: &'static str, figure: impl Fn(&Point) -> Option<f64>) -> Series {
        let last = Timestamp::now().as_second() / SPAN;
        let point = |span: i64| {
            let value = self.history.iter().find(|(own, _)| *own == span).and_then(|(_, point)| figure(point));
            Some((Timestamp::from_second(span * SPAN).ok()?, value))
        };
        Series { name, points: (last - POINTS..=last).filter_map(point).collect() }
    }
}

impl Samples {
    /// The guests are those of the rows, in their order.
    pub fn rate_guests(&mut self, rows: &[Stats], guests: &mut [Guest], at: Instant) {
        let mut earlier = std::mem::take(&mut self.guests);
        for (row, guest) in rows.iter().zip(guests) {
            let mut track = earlier.remove(&guest.id.key).unwrap_or_default();
            if let Some(busy_nanoseconds) = row.number("cpu.time").filter(|_| guest.status.is_up()) {
                let counters = Counters { at, run: row.domain.id, busy_nanoseconds, traffic: guest.totals };
                let point = track.take(counters, guest.cores, guest.memory_used);
                (guest.cpu, guest.rates) = (point.cpu, point.rates);
            }
            self.guests.insert(guest.id.key, track);
        }
    }

    pub fn rate_node(&mut self, node: &mut Node, busy_nanoseconds: u64, at: Instant) {
        let counters = Counters { at, run: 0, busy_nanoseconds, traffic: None };
        node.cpu = self.host.take(counters, node.cores, node.memory_used).cpu;
    }

    pub fn charts(&self, subject: Subject<'_>, timeframe: Timeframe) -> Vec<Chart> {
        let (track, memory) = match subject {
            Subject::Guest(guest) => (self.guests.get(&guest.id.key), guest.memory_total),
            Subject::Node(node) => (Some(&self.host), node.memory_total),
            _ => (None, None),
        };
        let Some(track) = track.filter(|_| timeframe == Timeframe::Hour) else { return Vec::new() };
        let chart = |title, unit, ceiling, series| Chart { title, unit, ceiling, series };
        let rate = |name, pick: fn(Traffic) -> u64| track.series(name, |point| Some(pick(point.rates?) as f64));
        let used = track.series("used", |point| Some(point.memory?.0 as f64));
        let mut charts = vec![
            chart("CPU", Unit::Fraction, Some(1.0), vec![track.series("used", |point| point.cpu)]),
            chart("Memory", Unit::Bytes, memory.map(|size| size.0 as f64), vec![used]),
        ];
        if matches!(subject, Subject::Guest(_)) {
            let network = vec![rate("in", |it| it.net_in), rate("out", |it| it.net_out)];
            let disk = vec![rate("read", |it| it.disk_read), rate("written", |it| it.disk_write)];
            charts.push(chart("Network", Unit::BytesPerSecond, None, network));
            charts.push(chart("Disk", Unit::BytesPerSecond, None, disk));
        }
        charts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_needs_two_samples_of_one_run() {
        let (mut track, began) = (Track::default(), Instant::now());
        let inspected =
            [(0, 1, 0), (2000, 1, 1), (2100, 1, 9), (4000, 2, 20)].map(|(millis, run, count): (u64, i32, u64)| {
                let traffic = Some(Traffic { net_in: count * 1000, ..Traffic::default() });
                let at = began + Duration::from_millis(millis);
                let point =
                    track.take(Counters { at, run, busy_nanoseconds: count * 1_000_000_000, traffic }, Some(2), None);
                point.cpu.zip(point.rates.map(|rates| rates.net_in))
            });
        assert_eq!(inspected, [None, Some((0.25, 500)), Some((0.25, 500)), None]);
    }
}
