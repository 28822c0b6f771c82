use super::prelude::*;
use crate::model::Guest;
use crate::proxmox::doctor::why::facts::HIGH_IO_WAIT;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if !facts.status()?.is_up() {
        return Ok(Verdict::NotApplicable);
    }
    let host = facts.host()?;
    let wait = host.io_wait().ok_or("its node reports no I/O wait")?;
    let figure = format!("I/O wait {}", percent(wait));
    if wait < HIGH_IO_WAIT {
        return ruled_out(figure);
    }
    let traffic = |guest: &Guest| {
        let window = host.guests.iter().find(|window| window.after.vmid.count() == guest.id.vmid())?;
        Some(window.rate(|reading| reading.diskread)? + window.rate(|reading| reading.diskwrite)?)
    };
    found(
        // The disks that the node waits for need not be this guest's.
        Impact::Possible,
        format!("Its node {} is waiting for its disks", facts.guest.node),
        [vec![figure], busiest(facts, traffic, |rate| format!("{}/s to and from disk", bytes(rate)))].concat(),
        "Limit or move the neighbour that uses the disks most, and check the node for a failing disk or a scrub.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_stands_in_for_a_first_reading_of_zero() {
        healthy().hosted(json!({"wait": 0.4})).blames("node-io-wait");
        healthy().hosted(json!({"wait": 0.03})).rules_out("node-io-wait");
        let first = healthy().hosted(json!({"wait": 0}));
        first
            .with(|facts| facts.host.as_mut().unwrap().last_minute = wire(json!({"iowait": 0.4})))
            .blames("node-io-wait");
    }
}
