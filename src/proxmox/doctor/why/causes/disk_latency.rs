use super::prelude::*;
use crate::model::DiskRole;
use crate::proxmox::doctor::why::facts::Window;
use crate::proxmox::doctor::why::wire::BlockCounters;
use crate::proxmox::wire::Num;

/// Fewer quick requests than this do not show that a disk is quick.
const ENOUGH_REQUESTS: f64 = 5.0;
/// Slow requests that waited less than this between them may be one hiccup.
const ENOUGH_WAITING_MS: f64 = 1000.0;

type Counter = fn(&BlockCounters) -> Num;

/// A kind of request, the milliseconds from which it is slow, its count and its total time.
const KINDS: [(&str, f64, Counter, Counter); 3] = [
    ("reads", 30.0, |disk| disk.rd_operations, |disk| disk.rd_total_time_ns),
    ("writes", 30.0, |disk| disk.wr_operations, |disk| disk.wr_total_time_ns),
    ("flushes", 100.0, |disk| disk.flush_operations, |disk| disk.flush_total_time_ns),
];

struct Measured {
    figure: String,
    requests: f64,
    average_ms: f64,
    slow: bool,
}

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if !facts.is_vm() {
        return Err("a container has no disk timings".into());
    }
    let window = facts.window()?;
    let disks: Vec<_> = facts.config()?.drives().into_iter().filter(|drive| drive.role == DiskRole::Disk).collect();
    if disks.is_empty() {
        return Ok(Verdict::NotApplicable);
    } else if window.before.blockstat.0.is_none() || window.after.blockstat.0.is_none() {
        return Err("QEMU gave no disk counters; it may be stuck on its storage".into());
    }
    let mut all: Vec<_> = disks
        .iter()
        .flat_map(|disk| measure(window, &disk.slot, disk.volume().map(|volume| volume.storage())))
        .collect();
    all.sort_by(|a, b| b.average_ms.total_cmp(&a.average_ms));
    let slow: Vec<_> = all.iter().filter(|kind| kind.slow).collect();
    let waited: f64 = slow.iter().map(|kind| kind.requests * kind.average_ms).sum();
    match (slow.first().copied(), all.first()) {
        (Some(worst), _) if waited >= ENOUGH_WAITING_MS => found(
            Impact::Slows,
            format!("Its disk takes {:.0} ms to answer", worst.average_ms),
            slow.iter().map(|kind| kind.figure.clone()).collect(),
            "Check the storage's disks, its network and what else uses it, or move the disk to a faster one.",
        ),
        (None, Some(worst)) if all.iter().map(|kind| kind.requests).sum::<f64>() >= ENOUGH_REQUESTS => {
            ruled_out(&worst.figure)
        }
        (Some(worst), _) | (None, Some(worst)) => Err(format!("too few requests to tell ({})", worst.figure)),
        (None, None) => Err("its disks were idle, or finished no request".into()),
    }
}

fn measure(window: &Window, slot: &str, storage: Option<&str>) -> Vec<Measured> {
    let disk = storage.map_or(slot.into(), |storage| format!("{slot} on {}", escaped(storage)));
    let of_kind = |(kind, slow_ms, count, time): (&str, f64, Counter, Counter)| {
        let requests = window.disk_rise(slot, count).filter(|requests| *requests > 0.0)?;
        let average_ms = window.disk_rise(slot, time)? / 1e6 / requests;
        let figure = format!("{disk}: {kind} took {average_ms:.1} ms ({requests} in {:.0} s)", window.seconds);
        Some(Measured { figure, requests, average_ms, slow: average_ms >= slow_ms })
    };
    KINDS.into_iter().filter_map(of_kind).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxmox::doctor::why::facts::Facts;

    /// Its past was slow: 1000 writes of a second each.
    fn wrote(requests: i64, each_ms: i64) -> Facts {
        let counters = |count: i64, ms: i64| json!({"blockstat": {"scsi0": {"wr_operations": count, "wr_total_time_ns": ms * 1_000_000}}});
        healthy().sampled(counters(1000, 1_000_000), counters(1000 + requests, 1_000_000 + requests * each_ms))
    }

    #[test]
    fn only_the_requests_in_the_window_count() {
        assert_eq!(wrote(60, 180).blames("disk-latency").figures, ["scsi0 on fast: writes took 180.0 ms (60 in 3 s)"]);
        wrote(1, 2500).blames("disk-latency");
        wrote(300, 12).rules_out("disk-latency");
    }

    #[test]
    fn an_idle_disk_a_hiccup_and_a_reset_prove_nothing() {
        wrote(0, 0).cannot_check("disk-latency", "idle");
        wrote(-500, 900).cannot_check("disk-latency", "idle");
        wrote(2, 1).cannot_check("disk-latency", "too few");
        wrote(2, 200).cannot_check("disk-latency", "too few");
    }
}
