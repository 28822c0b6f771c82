use super::{Verdict, found, ruled_out};
use crate::model::{Impact, Known, escaped};
use crate::proxmox::why::facts::{CEPH_KINDS, Facts, is_of_kind};

/// The health checks that mean that clients wait.
const STALLS: [&str; 4] = ["SLOW_OPS", "PG_AVAILABILITY", "OSD_FULL", "POOL_FULL"];

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if !facts.storages()?.iter().any(|storage| is_of_kind(storage, &CEPH_KINDS)) {
        return facts.sees_every_storage().map(|()| Verdict::NotApplicable);
    }
    let ceph = facts.ceph.as_ref().map_err(|why| format!("Ceph's status cannot be read: {why}"))?;
    let (health, placement) = (&ceph.health.0, &ceph.pgmap.0);
    let stalls = health.checks.0.iter().filter(|(name, _)| STALLS.contains(&name.as_str()));
    let mut figures: Vec<_> =
        stalls.map(|(name, check)| format!("{name}: {}", escaped(check.summary.0.message.raw()))).collect();
    let summary = if figures.is_empty() {
        "Ceph, which holds its disks, is recovering"
    } else {
        "Ceph, which holds its disks, is holding up requests"
    };
    let rate = placement.recovering_bytes_per_sec.size().filter(|rate| rate.0 > 0);
    figures.extend(rate.map(|rate| format!("recovering {rate}/s")));
    for state in &placement.pgs_by_state.0.rows {
        if state.state_name.raw().split('+').any(|word| ["recovering", "backfilling"].contains(&word)) {
            figures.push(format!(
                "{} placement groups are {}",
                state.count.whole().unwrap_or(0),
                escaped(state.state_name.raw())
            ));
        }
    }
    if figures.is_empty() {
        return ruled_out(format!("{}, no recovery", health.status.filled().ok_or("Ceph reports no health")?));
    }
    found(
        Impact::Slows,
        summary,
        figures,
        "See `ceph health detail`. The mClock profile high_client_ops puts guests before recovery.",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::proxmox::why::facts::Facts;
    use crate::proxmox::why::fixture::{healthy, wire};

    fn ceph(kind: &str, state: &str, check: &str) -> Facts {
        let status = json!({
            "health": {"status": "HEALTH_WARN", "checks": {check: {"summary": {"message": "x"}}}},
            "pgmap": {"pgs_by_state": [{"state_name": state, "count": 3}]},
        });
        Facts { ceph: Ok(wire(status)), ..healthy() }.with(|facts| facts.resources.storage[0].kind = Some(kind.into()))
    }

    #[test]
    fn recovery_counts_only_for_a_guest_on_ceph() {
        ceph("rbd", "active+remapped+backfilling", "OSD_DOWN").blames("ceph-recovery");
        ceph("rbd", "active+clean", "SLOW_OPS").blames("ceph-recovery");
        ceph("rbd", "active+clean+scrubbing+deep", "MON_CLOCK_SKEW").rules_out("ceph-recovery");
        assert!(ceph("lvmthin", "active+recovering", "SLOW_OPS").blamed().is_empty());
    }
}
