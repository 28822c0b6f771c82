use super::prelude::*;
use crate::proxmox::doctor::why::facts::Window;

const REMEDY: &str = "Give it more memory, or find the process in it that has grown.";
const NEARLY_ALL: f64 = 0.8;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if facts.is_vm() { vm(facts.window()?) } else { container(facts.window()?) }
}

/// Writing idle pages out is healthy; having to read them back is not.
fn vm(window: &Window) -> Known<Verdict> {
    let read = window
        .rate(|reading| reading.ballooninfo.0.mem_swapped_in)
        .ok_or("no balloon driver reports from inside it")?;
    let written = window.rate(|reading| reading.ballooninfo.0.mem_swapped_out).unwrap_or(0.0);
    let figure = format!("{}/s in from swap, {}/s out", bytes(read), bytes(written));
    if read < MIB {
        return ruled_out(figure);
    }
    found(Impact::Slows, "It is short of memory, and swapping", vec![figure], REMEDY)
}

/// A container has no rates, but its memory figure leaves the cache out.
fn container(window: &Window) -> Known<Verdict> {
    let reading = &window.after;
    let (memory, most) = reading.mem.size().zip(reading.maxmem.size()).ok_or("it reports no memory figures")?;
    let (swap, most_swap) = (reading.swap.size().unwrap_or_default(), reading.maxswap.size().unwrap_or_default());
    let figure = format!("{memory} of {most} memory, {swap} of {most_swap} swap");
    if memory.share_of(most) < Some(NEARLY_ALL) || swap.share_of(most_swap) < Some(NEARLY_ALL) {
        return ruled_out(figure);
    }
    found(Impact::Slows, "It has nearly used up its memory and its swap", vec![figure], REMEDY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::GuestKind;

    #[test]
    fn full_memory_and_old_swap_are_not_swapping() {
        let swapped =
            |mib: u64| json!({"mem": 100, "maxmem": 100, "ballooninfo": {"mem_swapped_in": mib << 20, "free_mem": 0}});
        healthy().sampled(swapped(900), swapped(960)).blames("swapping");
        healthy().sampled(swapped(900), swapped(900)).rules_out("swapping");
        healthy().cannot_check("swapping", "balloon driver");
    }

    #[test]
    fn a_container_needs_both_memory_and_swap_used_up() {
        let using = |memory: u32, swap: u32| {
            let facts = healthy().reading(json!({"mem": memory, "maxmem": 100, "swap": swap, "maxswap": 100}));
            facts.with(|facts| facts.guest.kind = GuestKind::Container)
        };
        using(97, 90).blames("swapping");
        using(30, 90).rules_out("swapping");
        using(97, 0).rules_out("swapping");
    }
}
