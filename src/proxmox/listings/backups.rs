use std::collections::HashMap;

use super::prelude::*;
use crate::model::operations::backup::CREATE;
use crate::model::operations::restore::{BACKUP, RESTORE, RESTORE_IN_PLACE};
use crate::model::{Guest, Known, Request, StorageId, StoredVolume, escaped};
use crate::proxmox::cluster::backups::{self, FoundBackups, age};
use crate::proxmox::wire::{Backup, BackupJob};

pub const LIST: Listing =
    Listing::new("backup-list", "Backups", Group::Backups, &[TargetKind::Guest, TargetKind::Source])
        .about("List a guest's backups and jobs, or all backups, those of destroyed guests too")
        .columns(&[
            Column::for_source("vmid", "ID"),
            Column::for_source("guest", "GUEST"),
            Column::new("taken", "TAKEN"),
            Column::new("size", "SIZE"),
            Column::new("state", "STATE"),
            Column::new("notes", "NOTES"),
            Column::new("volume", "BACKUP"),
            Column::json_only("node"),
            Column::json_only("protected"),
        ])
        .when_empty("No backup was found.");

pub const STATUS: Listing = Listing::new("backup-status", "Backup status", Group::Backups, &[TargetKind::Source])
    .about("Show each guest's last good backup, and the jobs that cover it")
    .columns(&[
        Column::new("vmid", "ID"),
        Column::new("name", "NAME"),
        Column::new("last_good", "LAST GOOD"),
        Column::new("state", "STATE"),
        Column::new("jobs", "JOBS"),
        Column::json_only("volume"),
    ])
    .when_empty("There are no guests.");

pub struct Backups;
pub struct BackupStatus;

async fn read(cluster: &Cluster, survey: &Survey, guest: Option<&Guest>) -> (FoundBackups, Known<Vec<BackupJob>>) {
    tokio::join!(backups::find(&cluster.client, survey, guest), backups::jobs(&cluster.client, &survey.access))
}

fn warnings(found: &FoundBackups, survey: &Survey, vmid: Option<u32>) -> impl Iterator<Item = (Tone, String)> {
    found.gaps(&survey.access, vmid).into_iter().map(|gap| (Tone::Warning, gap))
}

impl Lister for Backups {
    async fn list(&self, cluster: &Arc<Cluster>, query: Query<'_>) -> Result<Table> {
        let (survey, guest) = (cluster.survey().await?, query.guest().ok());
        let (found, jobs) = read(cluster, &survey, guest).await;
        let mut notes = guest.map(|guest| standing(guest, &found, &jobs, &survey)).unwrap_or_default();
        notes.extend(warnings(&found, &survey, guest.and_then(|guest| guest.id.vmid())));
        Ok(Table { notes, rows: found.backups.iter().map(|backup| row(cluster, &survey, &found, backup)).collect() })
    }
}

fn standing(guest: &Guest, found: &FoundBackups, jobs: &Known<Vec<BackupJob>>, survey: &Survey) -> Vec<(Tone, String)> {
    let mut notes = match found.backups.iter().find(|backup| backup.flaw().is_none()) {
        Some(last) => {
            vec![(Tone::Good, format!("Last good backup: {}, on {}.", age(last), escaped(last.volume.storage())))]
        }
        None if found.would_show(&survey.access, guest) => vec![(Tone::Warning, "It has no good backup.".into())],
        None => Vec::new(),
    };
    let job = |job: &BackupJob| {
        let (id, schedule) = (escaped(job.id.raw()), escaped(job.schedule.raw()));
        let storage = job.storage.filled().unwrap_or("local".into());
        match job.is_enabled() {
            true => (Tone::Good, format!("The job {id} backs it up to {storage}, on the schedule '{schedule}'.")),
            false => (Tone::Warning, format!("The job {id} selects it, but is disabled.")),
        }
    };
    match jobs.as_ref().map(|jobs| jobs.iter().filter(|job| job.selects(guest)).map(job).collect::<Vec<_>>()) {
        Ok(covering) if covering.is_empty() => notes.push((Tone::Warning, "No backup job covers it.".into())),
        Ok(covering) => notes.extend(covering),
        Err(why) => notes.push((Tone::Warning, format!("Its backup jobs are not known: {why}"))),
    }
    notes
}

fn row(cluster: &Cluster, survey: &Survey, found: &FoundBackups, backup: &Backup) -> Row {
    let guest =
        backup.vmid.and_then(|vmid| survey.resources.guest(vmid)).filter(|guest| found.belongs_to(backup, guest));
    let (node, name) = (&backup.node, backup.volume.storage());
    let is_shared = survey.resources.is_shared(node, name);
    // As `backup restore` takes it.
    let id: Text = if is_shared {
        backup.volume.text().clone()
    } else {
        format!("{}/{}", node.raw(), backup.volume.text().raw()).into()
    };
    let state = match (backup.flaw(), &backup.verified) {
        (Some(flaw), _) => Cell::State(flaw.into(), Tone::Bad),
        _ if backup.is_protected => Cell::State("protected".into(), Tone::Good),
        (None, Some(_)) => Cell::State("verified".into(), Tone::Good),
        (None, None) => Cell::Absent,
    };
    let cells = [
        backup.vmid.into(),
        guest.and_then(|guest| guest.name.clone()).into(),
        backup.taken.into(),
        backup.size.into(),
        state,
        backup.notes.clone().into(),
        id.clone().into(),
        node.clone().into(),
        backup.is_protected.into(),
    ];
    let storage = StorageId { source: cluster.client.source.clone(), node: node.clone(), name: name.into() };
    let volume = Target::Volume(StoredVolume { storage, key: backup.volume.text().clone() });
    let row = Row::new(id, cells)
        .about(volume.clone())
        .with_suggestion("Restore as a new guest", Request::new(&RESTORE, volume));
    guest.into_iter().fold(row, |row, guest| {
        let request = Request::new(&RESTORE_IN_PLACE, Target::Guest(guest.id.clone()));
        row.with_suggestion(
            format!("Restore over {}", guest.label()),
            request.with(&BACKUP, backup.volume.text().raw()),
        )
    })
}

impl Lister for BackupStatus {
    async fn list(&self, cluster: &Arc<Cluster>, _: Query<'_>) -> Result<Table> {
        let survey = cluster.survey().await?;
        let (found, jobs) = read(cluster, &survey, None).await;
        let mut good = HashMap::<_, Vec<_>>::new();
        for backup in found.backups.iter().filter(|backup| backup.flaw().is_none()) {
            good.entry(backup.vmid).or_default().push(backup);
        }
        let row = |guest: &Guest| {
            let last = good.get(&guest.id.vmid()).into_iter().flatten().find(|backup| found.belongs_to(backup, guest));
            let covering = jobs.as_ref().ok().map(|jobs| {
                let covering = jobs.iter().filter(|job| job.is_enabled() && job.selects(guest));
                covering.filter_map(|job| job.id.filled()).collect::<Vec<_>>()
            });
            let state = match last {
                None if found.would_show(&survey.access, guest) => Cell::State("no backup".into(), Tone::Bad),
                None => Cell::State("unknown".into(), Tone::Warning),
                Some(_) if covering.as_ref().is_some_and(Vec::is_empty) => Cell::State("no job".into(), Tone::Warning),
                Some(_) => Cell::State("backed up".into(), Tone::Good),
            };
            let (taken, volume) = (last.and_then(|last| last.taken), last.map(|last| last.volume.text().clone()));
            let cells = [
                guest.id.vmid().into(),
                guest.name.clone().into(),
                taken.into(),
                state,
                covering.into(),
                volume.into(),
            ];
            let target = Target::Guest(guest.id.clone());
            let row = Row::new(guest.id.to_string(), cells).about(target.clone());
            row.with_suggestion(format!("Back up {} now", guest.label()), Request::new(&CREATE, target))
        };
        let unseen_jobs = jobs.as_ref().err().map(|why| (Tone::Warning, format!("The jobs are not known: {why}")));
        Ok(Table {
            notes: warnings(&found, &survey, None).chain(unseen_jobs).collect(),
            rows: survey.resources.guests.iter().map(row).collect(),
        })
    }
}
