use std::time::Duration;

use super::prelude::*;

pub const RULE: Rule = RuleInfo {
    id: "backup-overdue",
    title: "A backup that is overdue",
    finds: "An enabled job covers a guest, and its newest backup is older than two runs of that job. It is only a \
            note, because it is based on age alone.",
    spares: "A guest that was created more recently than that, and backups that this login may not see.",
    remedy: "Check that pvescheduler runs on the guest's node, and read the job's last task.",
}
.checked_by(Check::Guest(check), &[Need::Backups, Need::Config, Need::Content])
.yields_to(&["backup-failed", "stale-lock"])
.of_many("guests are overdue for a backup");

fn check(facts: &Facts, guest: &Guest, output: &mut RuleOutput) -> Known<()> {
    let covering = facts.cluster.backup_jobs.get()?.iter().filter(|job| job.is_enabled() && job.selects(guest));
    let Some(job) = covering.min_by_key(|job| longest_gap(job.schedule.raw())) else { return Ok(()) };
    let (allowed, newest) = (longest_gap(job.schedule.raw()) * 2, facts.newest_backup(guest));
    if newest.is_some_and(|made| facts.age(made) <= allowed) {
        return Ok(());
    }
    let name = job.storage.filled().unwrap_or("local".into());
    facts.listing(
        facts.resources.storage(&guest.node, name.raw()).ok_or_else(|| format!("storage {name} cannot be seen"))?,
    )?;
    let (access, path) = (&facts.access, format!("/storage/{}", name.raw()));
    if !(access.surely(&path, "Datastore.AllocateSpace")
        && access.surely(&format!("/vms/{}", guest.id.key), "VM.Backup"))
    {
        access.sees(&path, "Datastore.Allocate")?;
    }
    // A container's config does not say how old it is.
    let created = facts.config(guest)?.created();
    // One from before the guest was made is that of an earlier guest with its VMID.
    let newest = newest.filter(|made| Some(*made) >= created);
    let is_old_enough = created.map(|created| facts.age(created)).or(guest.uptime) > Some(allowed);
    let summary = match newest {
        Some(made) => format!("its newest backup is {} old", brief(facts.age(made))),
        None if is_old_enough => "a job covers it, but it has no backup".into(),
        None => return Ok(()),
    };
    output.found(
        FindingDraft::new(
            Severity::Note,
            summary,
            "The job has not run, has not reached this guest, or the guest was added to it only recently.",
        )
        .evidence(escaped(format!(
            "job {} should back it up to {} on the schedule '{}'",
            job.id.raw(),
            name.raw(),
            job.schedule.raw()
        )))
        .advise(RULE.info.remedy),
    );
    Ok(())
}

/// An upper bound on the time between two runs of a calendar event.
fn longest_gap(schedule: &str) -> Duration {
    let schedule = schedule.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| schedule.contains(word));
    let date = schedule.split(' ').find(|part| part.contains('-'));
    let days = match date {
        _ if has(&["yearly", "annually", "quarterly"]) || schedule.is_empty() => 366,
        Some(date) if date.rsplit('-').nth(1) != Some("*") => 366,
        Some(date) if !date.ends_with('*') => 37,
        _ if has(&["monthly"]) => 31,
        _ if has(&["weekly", "mon", "tue", "wed", "thu", "fri", "sat", "sun"]) => 7,
        _ => 1,
    };
    Duration::from_secs(days * 86_400)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::proxmox::doctor::facts::fixture::{AUDITOR, DAY, Lab, NOW};

    fn made(days_ago: i64) -> Lab {
        Lab::new().vm(100, &format!("scsi0: thin:vm-100-disk-0|meta: ctime={}", NOW - days_ago * DAY))
    }

    fn backed_up(days_ago: i64) -> Lab {
        made(100).volume("nas:backup/vzdump-qemu-100.vma", json!({"vmid": 100, "ctime": NOW - days_ago * DAY}))
    }

    #[test]
    fn two_missed_runs_make_it_overdue() {
        assert_eq!(backed_up(3).finds(&RULE, Severity::Note).summary, "its newest backup is 3d old");
        made(100).finds(&RULE, Severity::Note);
        backed_up(1).spares(&RULE);
        made(1).spares(&RULE);
        backed_up(1).seen_with(AUDITOR).skips(&RULE, "Datastore.Allocate");
    }

    #[test]
    fn a_schedule_is_never_taken_for_more_frequent_than_it_is() {
        let schedules =
            ["21:00", "*/2:00", "*-*-* 02:00", "sun 01:00", "mon..fri 22:00", "monthly", "sat *-1..7 15:00", "*-01-01"];
        assert_eq!(schedules.map(|schedule| longest_gap(schedule).as_secs() / 86_400), [1, 1, 1, 7, 7, 31, 37, 366]);
    }
}
