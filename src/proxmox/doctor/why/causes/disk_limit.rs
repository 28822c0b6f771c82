use super::prelude::*;
use crate::proxmox::doctor::why::facts::Window;

/// A limit's name, what one unit of it is, and whether it counts reads and writes.
const LIMITS: [(&str, Unit, bool, bool); 9] = [
    ("mbps", Unit::Bytes(MIB), true, true),
    ("mbps_rd", Unit::Bytes(MIB), true, false),
    ("mbps_wr", Unit::Bytes(MIB), false, true),
    ("bps", Unit::Bytes(1.0), true, true),
    ("bps_rd", Unit::Bytes(1.0), true, false),
    ("bps_wr", Unit::Bytes(1.0), false, true),
    ("iops", Unit::Requests, true, true),
    ("iops_rd", Unit::Requests, true, false),
    ("iops_wr", Unit::Requests, false, true),
];

#[derive(Clone, Copy)]
enum Unit {
    Bytes(f64),
    Requests,
}

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if !facts.is_vm() {
        return Ok(Verdict::NotApplicable);
    }
    let (mut reached, mut clear) = (Vec::new(), Vec::new());
    for slot in facts.config()?.drives().into_iter().map(|drive| drive.slot) {
        for (name, unit, reads, writes) in LIMITS {
            let Some(limit) = facts.limit(&slot, name) else { continue };
            let (read, written) =
                rates(facts.window()?, &slot, unit).ok_or(format!("QEMU gave no counters for {slot}"))?;
            let rate = if reads { read } else { 0.0 } + if writes { written } else { 0.0 };
            let (shown, scale) = match unit {
                Unit::Bytes(scale) => (format!("{}/s", bytes(rate)), scale),
                Unit::Requests => (format!("{rate:.0} requests/s"), 1.0),
            };
            let list = if rate >= limit * scale * AT_LIMIT { &mut reached } else { &mut clear };
            list.push(format!("{slot}: {shown}, with {name}={limit}"));
        }
    }
    if reached.is_empty() {
        return ruled_out(if clear.is_empty() { "none is set".into() } else { clear.join("; ") });
    }
    found(
        Impact::Slows,
        "A disk is held at its rate limit",
        reached,
        "Raise or remove the limit in the disk's bandwidth options.",
    )
}

fn rates(window: &Window, slot: &str, unit: Unit) -> Option<(f64, f64)> {
    let (read, written) = match unit {
        Unit::Bytes(_) => {
            (window.disk_rise(slot, |disk| disk.rd_bytes)?, window.disk_rise(slot, |disk| disk.wr_bytes)?)
        }
        Unit::Requests => {
            (window.disk_rise(slot, |disk| disk.rd_operations)?, window.disk_rise(slot, |disk| disk.wr_operations)?)
        }
    };
    Some((read / window.seconds, written / window.seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_only_in_its_direction_and_when_reached() {
        let written = |mib: u64| json!({"blockstat": {"scsi0": {"rd_bytes": 0, "rd_operations": 0, "wr_bytes": mib << 20, "wr_operations": mib * 10}}});
        let limited = |limit| {
            healthy().configured(&format!("scsi0: fast:vm-100-disk-0,{limit}")).sampled(written(0), written(30))
        };
        assert_eq!(limited("mbps_wr=10").blames("disk-limit").figures, ["scsi0: 10M/s, with mbps_wr=10"]);
        limited("iops=100").blames("disk-limit");
        for limit in ["mbps_rd=10", "mbps=50", "iops_wr=500", "mbps=0"] {
            limited(limit).rules_out("disk-limit");
        }
    }
}
