use super::prelude::*;
use crate::model::counted;

const BUSY: f64 = 0.9;
const LOAD_PER_CORE: f64 = 1.5;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if !facts.status()?.is_up() {
        return Ok(Verdict::NotApplicable);
    }
    let status = &facts.host()?.status;
    let load = status.loadavg.0.first().and_then(|load| load.0);
    let (load, cores) =
        load.zip(status.cpuinfo.0.cpus.count().filter(|cores| *cores > 0)).ok_or("its node reports no load")?;
    let share = facts.node().and_then(|node| node.cpu);
    let busy = share.map_or(String::new(), |share| format!(", CPU {}", percent(share)));
    let figure = format!("load {load:.1} on {}{busy}", counted(cores as usize, "core"));
    if share < Some(BUSY) && load < f64::from(cores) * LOAD_PER_CORE {
        return ruled_out(figure);
    }
    let neighbours =
        busiest(facts, |guest| Some(guest.cpu? * f64::from(guest.cores?)), |cores| format!("{cores:.1} cores"));
    found(
        // Load also counts processes that only wait for a disk.
        if share >= Some(BUSY) { Impact::Slows } else { Impact::Possible },
        format!("Its node {} is overloaded", facts.guest.node),
        [vec![figure], neighbours].concat(),
        "Move it or a busy neighbour to another node, or set a CPU limit on the neighbour.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_is_weighed_by_cores_and_names_the_busiest() {
        let loaded = |cores: u32| healthy().hosted(json!({"loadavg": ["20.00"], "cpuinfo": {"cpus": cores}}));
        assert_eq!(
            loaded(8).blames("node-load").figures[..2],
            ["load 20.0 on 8 cores, CPU 20%", "neighbour 102 noisy: 3.2 cores"]
        );
        loaded(64).rules_out("node-load");
        loaded(0).cannot_check("node-load", "no load");
    }
}
