use super::prelude::*;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    let nics = facts.config()?.nics();
    let (mut reached, mut clear) = (Vec::new(), Vec::new());
    for slot in nics.iter().map(|nic| &nic.slot) {
        let Some(limit) = facts.limit(slot.raw(), "rate") else { continue };
        let window = facts.window()?;
        let (received, sent) = if facts.is_vm() {
            let tap = format!("tap{}i{}", facts.guest.id.key, slot.raw().trim_start_matches("net"));
            (
                window.rate(|reading| reading.nics.0.get(&tap).map(|nic| nic.netin).unwrap_or_default()),
                window.rate(|reading| reading.nics.0.get(&tap).map(|nic| nic.netout).unwrap_or_default()),
            )
        } else {
            (window.rate(|reading| reading.netin), window.rate(|reading| reading.netout))
        };
        let (received, sent) = received.zip(sent).ok_or(format!("there are no counters for {slot}"))?;
        // The limit holds for each direction by itself.
        let at_limit = received.max(sent) >= limit * MIB * AT_LIMIT;
        if at_limit && !facts.is_vm() && nics.len() > 1 {
            return Err("a container's traffic is counted for all its devices together".into());
        }
        let list = if at_limit { &mut reached } else { &mut clear };
        list.push(format!("{slot}: {}/s in, {}/s out, with rate={limit}", bytes(received), bytes(sent)));
    }
    if reached.is_empty() {
        return ruled_out(if clear.is_empty() { "none is set".into() } else { clear.join("; ") });
    }
    found(Impact::Slows, "A network device is held at its rate limit", reached, "Raise or remove the device's rate.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_direction_has_the_whole_limit() {
        let moved =
            |received: u64, sent: u64| json!({"nics": {"tap100i0": {"netin": received << 20, "netout": sent << 20}}});
        let limited = |after| healthy().configured("net0: virtio,bridge=vmbr0,rate=10").sampled(moved(0, 0), after);
        limited(moved(1, 29)).blames("network-limit");
        limited(moved(18, 18)).rules_out("network-limit");
    }
}
