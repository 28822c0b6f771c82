use super::prelude::*;

const SHRUNK: f64 = 0.8;
const LITTLE_FREE: f64 = 0.1;

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    if !facts.is_vm() {
        return Ok(Verdict::NotApplicable);
    }
    let balloon = &facts.window()?.after.ballooninfo.0;
    let Some((actual, most)) = balloon.actual.size().zip(balloon.max_mem.size()) else {
        return match facts.config()?.get("balloon").is_some_and(|least| *least == "0") {
            true => ruled_out("it has no balloon device"),
            false => Err("QEMU gave no balloon figures".into()),
        };
    };
    let held = format!("it holds {actual} of its {most}");
    if actual.share_of(most).is_none_or(|share| share > SHRUNK) {
        return ruled_out(held);
    }
    let free = balloon.free_mem.size().ok_or(format!("{held}, and does not say how much is free"))?;
    let figure = format!("{held}, with {free} free");
    if free.share_of(balloon.total_mem.size().unwrap_or(actual)).is_none_or(|share| share >= LITTLE_FREE) {
        return ruled_out(figure);
    }
    found(
        Impact::Slows,
        "Its node has taken memory back from it",
        vec![figure],
        "Raise its minimum memory (balloon), or free memory on the node.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shrunk_guest_with_nothing_to_spare_is_blamed() {
        let balloon = |actual: u32, free: u32| {
            healthy().reading(json!({"ballooninfo": {"actual": actual, "max_mem": 4000, "free_mem": free}}))
        };
        balloon(1000, 20).blames("ballooning");
        balloon(1000, 600).rules_out("ballooning");
        // Its cache has taken all that was free.
        balloon(4000, 20).rules_out("ballooning");
    }
}
