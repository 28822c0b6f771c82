use std::collections::HashSet;

use super::prelude::*;
use crate::model::{Concern, GuestKey, Lock, Task, some_of};

pub const RULE: Rule = RuleInfo {
    id: "backup-failed",
    title: "A backup that failed",
    finds: "A guest's latest backup task failed. It is a warning for guests that an enabled job covers, and a note for \
            a backup made by hand.",
    spares: "`WARNINGS: n`, which is success; a failure with a good backup after it; guests that no longer exist; and \
             a guest whose stale lock is already reported.",
    remedy: "Follow the advice that `explain` gives for the task, then run the backup again.",
}
.checked_by(Check::Node(check), &[Need::Backups, Need::Content, Need::Tasks]);

fn check(facts: &Facts, node: &Node, output: &mut RuleOutput) -> Known<()> {
    facts.reachable(&node.name)?;
    let (tasks, jobs) = (facts.of_node(&node.name).backup_tasks.get()?, facts.cluster.backup_jobs.get()?);
    let mut seen = HashSet::new();
    let latest = tasks.iter().filter(|task| !task.is_running() && seen.insert(task.guest));
    for task in latest.filter(|task| task.state.failure().is_some()) {
        let is_covered = |guest: &Guest| jobs.iter().any(|job| job.is_enabled() && job.selects(guest));
        let redone = |guest: &Guest| {
            tasks.iter().any(|later| {
                later.started > task.started
                    && later.state.succeeded()
                    && later.guest.map_or(is_covered(guest), |key| key == guest.id.key)
            }) || facts.newest_backup(guest).is_some_and(|made| made >= task.started)
        };
        let named = victims(facts, task);
        // A job that fails before its first guest names none, and leaves all of them without a backup.
        let was_hit =
            |guest: &Guest| named.as_ref().map_or_else(|| is_covered(guest), |named| named.contains(&guest.id.key));
        let is_told = |guest: &Guest| {
            guest.lock == Some(Lock::Backup)
                || jobs.iter().any(|job| {
                    job.selects(guest)
                        && facts
                            .resources
                            .storage(&node.name, job.storage.raw())
                            .is_some_and(|storage| facts.is_inactive(storage))
                })
        };
        let guests: Vec<&Guest> =
            facts.guests_on(&node.name).filter(|guest| was_hit(guest) && !redone(guest) && !is_told(guest)).collect();
        if !guests.is_empty() {
            let severity =
                if guests.iter().any(|guest| is_covered(guest)) { Severity::Warning } else { Severity::Note };
            output.found(finding(facts, task, &guests, severity));
        }
    }
    Ok(())
}

/// The guests whose backup the task says has failed, or had begun when it died. `None` if it names no guest.
fn victims(facts: &Facts, task: &Task) -> Option<Vec<GuestKey>> {
    let vmid_after =
        |line: &str, words: &str| line.split_once(words)?.1.split(' ').next()?.parse().ok().map(GuestKey::Vmid);
    let log = || facts.logs.get(&task.id).into_iter().flatten().map(|line| line.raw());
    let finished: Vec<_> = log().filter_map(|line| vmid_after(line, "Finished Backup of VM ")).collect();
    let named = log()
        .filter_map(|line| vmid_after(line, "Starting Backup of VM ").or(vmid_after(line, "ERROR: Backup of VM ")));
    let named: Vec<GuestKey> = task.guest.into_iter().chain(named).collect();
    (!named.is_empty()).then(|| named.into_iter().filter(|guest| !finished.contains(guest)).collect())
}

fn finding(facts: &Facts, task: &Task, guests: &[&Guest], severity: Severity) -> FindingDraft {
    let known = explained(facts, task);
    let cause = known
        .as_ref()
        .map_or("pvedeck does not recognise this failure; its log has the details.", |known| &known.cause);
    let draft = match guests {
        [only] => FindingDraft::new(severity, "its last backup failed", cause).about(Concern::Guest(only.id.key)),
        _ => FindingDraft::new(severity, format!("the last backup of {} guests failed", guests.len()), cause)
            .evidence(format!(
                "without a backup from that run: {}",
                some_of(&guests.iter().map(|guest| guest.label()).collect::<Vec<_>>(), 20)
            ))
            .affects(guests.iter().map(|guest| guest.id.key)),
    };
    let draft = draft
        .evidence(ended(facts, task))
        .evidence_all(known.as_ref().map(|known| format!("its log says: {}", known.line)));
    draft.advise(
        known.map_or("Read the task's log, fix the cause, and run the backup again.".into(), |known| known.remedy),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::proxmox::doctor::facts::fixture::{Lab, NOW, fact};

    const LOG: &str = "INFO: Starting Backup of VM 100 (qemu)\nINFO: Finished Backup of VM 100 (00:00:09)\n\
        INFO: Starting Backup of VM 101 (qemu)\nERROR: Backup of VM 101 failed - vma_queue_write: write error - No space left on device";

    fn guests() -> Lab {
        Lab::new().vm(100, "scsi0: thin:vm-100-disk-0").vm(101, "scsi0: thin:vm-101-disk-0")
    }

    fn failed() -> Lab {
        guests().task("pve1:vzdump:", 3600, Some("job errors"), LOG)
    }

    #[test]
    fn the_log_tells_which_guest_and_why() {
        let finding = failed().finds(&RULE, Severity::Warning);
        assert!(finding.guest() == Some(GuestKey::Vmid(101)) && finding.shows("No space left"));
        let never_began = guests().task(
            "pve1:vzdump:",
            3600,
            Some("could not activate storage 'nas': storage 'nas' is not online"),
            "",
        );
        assert_eq!(never_began.finds(&RULE, Severity::Warning).affects.len(), 2);
    }

    #[test]
    fn a_backup_made_by_hand_is_a_note() {
        failed().with(|facts| facts.cluster.backup_jobs = fact(json!([]))).finds(&RULE, Severity::Note);
    }

    #[test]
    fn warnings_later_successes_and_guests_that_are_gone_are_spared() {
        failed().task("pve1:vzdump:", 60, Some("WARNINGS: 1"), "").spares(&RULE);
        failed().task("pve1:vzdump:101", 60, Some("OK"), "").spares(&RULE);
        failed().volume("nas:backup/vzdump-qemu-101.vma", json!({"vmid": 101, "ctime": NOW - 60})).spares(&RULE);
        guests().task("pve1:vzdump:999", 60, Some("job errors"), "").spares(&RULE);
    }

    #[test]
    fn a_job_that_fails_after_its_last_guest_blames_none() {
        let log = "INFO: Starting Backup of VM 100 (qemu)\nINFO: Finished Backup of VM 100 (00:00:09)";
        for task in ["pve1:vzdump:", "pve1:vzdump:100"] {
            guests().task(task, 3600, Some("command 'hook job-end' failed: exit code 1"), log).spares(&RULE);
        }
    }

    #[test]
    fn an_unfinished_backup_mends_nothing() {
        let unfinished = json!({"vmid": 101, "ctime": NOW - 60, "size": 1});
        failed().volume("nas:backup/vm/101/2027-01-15T07:59:00Z", unfinished).finds(&RULE, Severity::Warning);
    }
}
