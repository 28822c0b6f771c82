use super::prelude::*;
use crate::proxmox::wire::Num;

pub(super) fn cpu(facts: &Facts) -> Known<Verdict> {
    let remedy = "Move it or a busy neighbour to another node, or raise its cpuunits or its CPU limit.";
    judge(facts.window()?.after.pressurecpusome, 25.0, "a CPU", remedy)
}

pub(super) fn io(facts: &Facts) -> Known<Verdict> {
    let remedy =
        "Find what reads and writes so much, in the guest or its neighbours, or move its disks to faster storage.";
    judge(facts.window()?.after.pressureiosome, 25.0, "I/O", remedy)
}

pub(super) fn memory(facts: &Facts) -> Known<Verdict> {
    // A VM's pressure is that of its process on the node, not that of the system inside.
    let remedy = if facts.is_vm() { "Free memory on its node, or move it to another." } else { "Give it more memory." };
    judge(facts.window()?.after.pressurememorysome, 10.0, "memory", remedy)
}

fn judge(pressure: Num, high: f64, resource: &str, remedy: &str) -> Known<Verdict> {
    let stalled = pressure.0.ok_or("its node reports no pressure; that needs Proxmox VE version 9")?;
    let figure = format!("waited for {resource} {stalled:.1}% of the last 10 s");
    if stalled < high {
        return ruled_out(figure);
    }
    found(Impact::Slows, format!("It spends {stalled:.0}% of its time waiting for {resource}"), vec![figure], remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pressure_is_a_percentage_and_may_be_absent() {
        for (field, id) in [
            ("pressurecpusome", "cpu-pressure"),
            ("pressureiosome", "io-pressure"),
            ("pressurememorysome", "memory-pressure"),
        ] {
            healthy().reading(json!({field: "41.50"})).blames(id);
            healthy().reading(json!({field: 0.9})).rules_out(id);
            healthy().cannot_check(id, "version 9");
        }
    }
}
