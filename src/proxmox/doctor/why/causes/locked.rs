use super::prelude::*;
use crate::model::Lock;
use crate::proxmox::doctor::why::heavy_work::{HeavyWork, works_on};

pub(super) fn judge(facts: &Facts) -> Known<Verdict> {
    let Some(lock) = &facts.config()?.lock() else { return ruled_out("it has no lock") };
    let heavy = facts.tasks.seen.iter().any(|task| HeavyWork::of(task).is_some() && works_on(task, &facts.guest));
    if heavy || *lock == Lock::Suspended {
        // The work, or the hibernation, is the cause; the lock only follows from it.
        return Ok(Verdict::NotApplicable);
    }
    found(
        Impact::Possible,
        format!("It is locked ({lock}), so it cannot be started, stopped or changed"),
        vec![format!("lock: {lock}")],
        format!("See whether the lock is stale: {}", facts.guest.id.command("doctor")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{GuestStatus, TaskState};

    #[test]
    fn a_lock_that_another_cause_explains_is_not_told_twice() {
        healthy().configured("lock: backup").blames("locked");
        healthy().configured("lock: migrate").task("qmigrate", "100", 1, TaskState::Running).blames("migration");
        healthy()
            .configured("lock: suspended")
            .with(|facts| facts.guest.status = GuestStatus::Stopped)
            .blames("stopped");
    }
}
