use super::prelude::*;
use crate::model::counted;

const SATURATED: f64 = 0.9;

/// The share of its cores that it uses, and how many it has.
fn usage(facts: &Facts) -> Known<(f64, f64)> {
    let reading = &facts.window()?.after;
    // An API worker's first reading is 0, whatever the guest does.
    let share = [facts.guest.cpu, reading.cpu.0.filter(|share| *share > 0.0)].into_iter().flatten().reduce(f64::max);
    Ok(share.zip(reading.cpus.0.or(facts.guest.cores.map(f64::from))).ok_or("its node reports no CPU figures")?)
}

pub(super) fn saturated(facts: &Facts) -> Known<Verdict> {
    let (share, cores) = usage(facts)?;
    let figure = format!("{} of {}", percent(share), counted(cores.ceil() as usize, "core"));
    if share < SATURATED {
        return ruled_out(figure);
    }
    found(
        Impact::Slows,
        "It uses all the CPU that it has",
        vec![figure],
        "Find the busy process in the guest, or give it more cores.",
    )
}

pub(super) fn limit(facts: &Facts) -> Known<Verdict> {
    let limit = facts.config()?.get("cpulimit").and_then(|limit| limit.raw().parse::<f64>().ok());
    let Some(limit) = limit.filter(|limit| *limit > 0.0) else { return ruled_out("none is set") };
    let (share, cores) = usage(facts)?;
    let figure = format!("uses {:.2} cores; cpulimit is {limit}", share * cores);
    if limit >= cores || share * cores < limit * AT_LIMIT {
        return ruled_out(figure);
    }
    found(
        Impact::Slows,
        "It is held at its CPU limit",
        vec![figure],
        "Raise or remove cpulimit; that needs no restart.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_only_when_it_is_reached() {
        let busy = |share, config| healthy().configured(config).with(|facts| facts.guest.cpu = Some(share));
        busy(0.98, "").blames("cpu-saturated");
        busy(0.98, "cpulimit: 4").blames("cpu-saturated");
        busy(0.25, "cpulimit: 1").blames("cpu-limit");
        busy(0.1, "cpulimit: 1").rules_out("cpu-limit");
        busy(0.8, "cpulimit: 0").rules_out("cpu-saturated");
    }
}
