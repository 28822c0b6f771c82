//! The checks, one file for each cause. Each is pure, and its `Err` is the reason why it could not check.

mod ballooning;
mod ceph;
mod cpu;
mod disk_latency;
mod disk_limit;
mod filesystem;
mod firewall;
mod heavy_task;
mod just_booted;
mod link;
mod locked;
mod network_limit;
mod node_down;
mod node_io_wait;
mod node_load;
mod node_memory;
mod prelude;
mod pressure;
mod recent_task;
mod run_state;
mod storage;
mod swapping;

use super::facts::Facts;
use crate::model::{Cause, Diagnosis, Guest, Impact, Known, RuledOut, Size, UncheckedCause};

/// Traffic at this share of a limit is taken to be held back by it.
const AT_LIMIT: f64 = 0.9;
const MIB: f64 = 1_048_576.0;

type Judge = fn(&Facts) -> Known<Verdict>;

/// Among causes of the same impact, this is the ranking: what explains other figures comes before those figures.
const JUDGES: [(&str, Judge); 30] = [
    ("node-down", node_down::judge),
    ("stopped", run_state::stopped),
    ("paused", run_state::paused),
    ("storage-offline", storage::offline),
    ("storage-full", storage::full),
    ("io-error", run_state::io_error),
    ("link-down", link::judge),
    ("firewall", firewall::judge),
    ("filesystem-frozen", filesystem::frozen),
    ("filesystem-full", filesystem::full),
    ("backup", heavy_task::backup),
    ("migration", heavy_task::migration),
    ("disk-copy", heavy_task::copy),
    ("ceph-recovery", ceph::judge),
    ("just-booted", just_booted::judge),
    ("cpu-limit", cpu::limit),
    ("disk-limit", disk_limit::judge),
    ("network-limit", network_limit::judge),
    ("ballooning", ballooning::judge),
    ("swapping", swapping::judge),
    ("disk-latency", disk_latency::judge),
    ("cpu-saturated", cpu::saturated),
    ("memory-pressure", pressure::memory),
    ("io-pressure", pressure::io),
    ("cpu-pressure", pressure::cpu),
    ("node-memory", node_memory::judge),
    ("node-io-wait", node_io_wait::judge),
    ("node-load", node_load::judge),
    ("recent-task", recent_task::judge),
    ("locked", locked::judge),
];

enum Verdict {
    Found { impact: Impact, summary: String, figures: Vec<String>, remedy: String },
    RuledOut(String),
    NotApplicable,
}

fn found(
    impact: Impact,
    summary: impl Into<String>,
    figures: Vec<String>,
    remedy: impl Into<String>,
) -> Known<Verdict> {
    Ok(Verdict::Found { impact, summary: summary.into(), figures, remedy: remedy.into() })
}

fn ruled_out(figure: impl Into<String>) -> Known<Verdict> {
    Ok(Verdict::RuledOut(figure.into()))
}

fn bytes(count: f64) -> Size {
    Size(count as u64)
}

/// A line for each of the three neighbours that use the most of something.
fn busiest(facts: &Facts, usage: impl Fn(&Guest) -> Option<f64>, amount: impl Fn(f64) -> String) -> Vec<String> {
    let used = facts.neighbours().filter_map(|guest| Some((usage(guest).filter(|used| *used > 0.0)?, guest)));
    let mut used: Vec<_> = used.collect();
    used.sort_by(|a, b| b.0.total_cmp(&a.0));
    used.iter().take(3).map(|(used, guest)| format!("neighbour {}: {}", guest.label(), amount(*used))).collect()
}

pub fn judge(facts: &Facts) -> Diagnosis {
    let mut all =
        Diagnosis { guest: facts.guest.id.clone(), causes: Vec::new(), ruled_out: Vec::new(), not_checked: Vec::new() };
    for (id, judge) in JUDGES {
        match judge(facts) {
            Ok(Verdict::Found { impact, summary, figures, remedy }) => {
                all.causes.push(Cause { id, impact, summary, figures, remedy });
            }
            Ok(Verdict::RuledOut(figure)) => all.ruled_out.push(RuledOut { id, figure }),
            Ok(Verdict::NotApplicable) => {}
            Err(reason) => all.not_checked.push(UncheckedCause { id, reason }),
        }
    }
    all.causes.sort_by_key(|cause| cause.impact);
    all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::JUDGES;
    use crate::proxmox::doctor::why::fixture::healthy;

    #[test]
    fn what_blocks_ranks_above_what_slows_and_what_may_matter() {
        let facts =
            healthy().configured("lock: backup\nnet0: virtio,link_down=1").reading(json!({"pressureiosome": 70}));
        assert_eq!(facts.blamed(), ["link-down", "io-pressure", "locked"]);
    }

    #[test]
    fn the_manual_names_every_cause() {
        for (id, _) in JUDGES {
            assert!(include_str!("../../../../../docs/why.md").contains(&format!("`{id}`")), "{id}");
        }
    }
}
