use super::prelude::*;
use crate::proxmox::doctor::why::heavy_work::{HeavyWork, works_on};

pub(super) fn backup(facts: &Facts) -> Known<Verdict> {
    judge(
        facts,
        HeavyWork::Backup,
        "backup",
        "Wait for it. If this happens often, enable fleecing for the job, set a bandwidth limit, or schedule it at \
         another time.",
    )
}

pub(super) fn migration(facts: &Facts) -> Known<Verdict> {
    judge(
        facts,
        HeavyWork::Migration,
        "migration",
        "Wait for it. A dedicated migration network keeps the traffic away from guests.",
    )
}

pub(super) fn copy(facts: &Facts) -> Known<Verdict> {
    judge(
        facts,
        HeavyWork::Copy,
        "clone, restore or disk move",
        "Wait for it. The datacenter's bandwidth limits can slow such copies down.",
    )
}

fn judge(facts: &Facts, work: HeavyWork, noun: &str, remedy: &str) -> Known<Verdict> {
    let (guest, is_such) = (&facts.guest, |task: &&Task| HeavyWork::of(task) == Some(work));
    let figure = |task: &Task| {
        format!(
            "{} on {} by {}, running for {}",
            task.title,
            task.node,
            task.user,
            brief(between(task.started, facts.now))
        )
    };
    let running = || facts.tasks.seen.iter().filter(is_such);
    let own: Vec<_> = running().filter(|task| works_on(task, guest)).map(figure).collect();
    if !own.is_empty() {
        return found(Impact::Slows, format!("A {noun} of this guest is running"), own, remedy);
    } else if !facts.status()?.is_up() {
        return Ok(Verdict::NotApplicable);
    }
    let beside: Vec<_> = running().filter(|task| task.node == guest.node).map(figure).collect();
    let place = if beside.is_empty() { "storage" } else { "node" };
    let afar = facts.tasks.on_its_storage.iter().filter(|(task, _)| is_such(&task));
    let others: Vec<_> =
        beside.into_iter().chain(afar.map(|(task, storage)| format!("{}, uses {storage}", figure(task)))).collect();
    if !others.is_empty() {
        return found(Impact::Possible, format!("A {noun} is running on its {place}"), others, remedy);
    }
    facts.sees_every_task()?;
    ruled_out(format!("no {noun} runs on {}", guest.node))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_own_work_slows_it_and_a_neighbours_may() {
        for (kind, id) in
            [("vzdump", "backup"), ("qmigrate", "migration"), ("qmclone", "disk-copy"), ("qmmove", "disk-copy")]
        {
            assert_eq!(healthy().task(kind, "100", 1, TaskState::Running).blames(id).impact, Impact::Slows);
            assert_eq!(healthy().task(kind, "101", 1, TaskState::Running).blames(id).impact, Impact::Possible);
            healthy().task(kind, "100", 30, TaskState::Ok).rules_out(id);
        }
    }

    #[test]
    fn a_job_for_many_guests_is_at_the_one_that_it_locks() {
        let job = healthy().configured("lock: backup").task("vzdump", "", 1, TaskState::Running);
        assert_eq!(job.with(|facts| facts.guest.lock = Some("backup".into())).blames("backup").impact, Impact::Slows);
    }

    #[test]
    fn work_elsewhere_and_hidden_work_are_not_blamed() {
        let job = healthy().task("vzdump", "", 1, TaskState::Running);
        job.with(|facts| facts.tasks.seen[0].node = "pve2".into()).rules_out("backup");
        healthy().with(|facts| facts.tasks.gap = Some("hidden".into())).cannot_check("backup", "hidden");
    }
}
