use std::sync::Arc;

use async_trait::async_trait;

use super::{Op, stopped};
use crate::libvirt::host::Host;
use crate::libvirt::rpc::procedures as call;
use crate::libvirt::steps::{Call, DeleteVolume};
use crate::libvirt::survey::Survey;
use crate::model::{Danger, DiskRole, Group, Operation, Request, Result, StepAbout, Subject, Takes, counted};
use crate::plan::{Look, Plan};

const DESTROY: Operation = Operation {
    id: "destroy",
    title: "Destroy",
    about: "Destroy stopped guests, with their own disks and snapshots",
    group: Group::Remove,
    takes: Takes::Guests,
    fields: &[],
    urgent: false,
};

/// Saved memory, and the records of snapshots and checkpoints.
const RECORDS: u32 = 1 | 2 | 16;
const DELETE_NVRAM: u32 = 4;
const KEEP_NVRAM: u32 = 8;
pub const WITH_ITS_STATE: u32 = RECORDS | DELETE_NVRAM;

pub struct Destroy;

#[async_trait]
impl Op for Destroy {
    fn info(&self) -> &'static Operation {
        &DESTROY
    }

    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        stopped(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let ((mut plan, seen), survey) = tokio::try_join!(host.begin(request, "Destroy"), Survey::take(host))?;
        let domain = seen.domain().clone();
        seen.require_stopped(&mut plan);
        survey.stale.values().for_each(|why| plan.fail(why));
        if let count @ 1.. = host.client.snapshots(&domain).await?.snapshots.len() {
            plan.warn(format!("it has {}", counted(count, "snapshot")));
        }
        let nvram = seen.next.nvram.as_ref();
        let shares_nvram = survey
            .all_seen()
            .any(|it| it.domain().uuid != domain.uuid && nvram.is_some_and(|own| it.next.files.contains(own)));
        let (flags, word) =
            if shares_nvram { (RECORDS | KEEP_NVRAM, "--keep-nvram") } else { (WITH_ITS_STATE, "--nvram") };
        let command = host.virsh_on("undefine", &domain).arg("--managed-save").arg("--snapshots-metadata").arg(word);
        let about = StepAbout::new("Remove its definition").command(command).danger(Danger::Destroys);
        let undefine =
            Call::new(host, about, (call::UNDEFINE, (domain.clone(), flags)), |client, (domain, _)| async move {
                Ok(client.find_domain(domain.uuid).await?.map_or(Look::done(), |_| Look::NotYet("it to go".into())))
            });
        plan.step(undefine.only_while_off(&domain));
        for drive in seen.next.drives.iter().filter(|drive| drive.is_own_disk() || drive.role() == DiskRole::CloudInit)
        {
            let (chain, Some(medium)) = (survey.chain(&seen, drive), drive.medium.shown()) else { continue };
            let is_made_to_order = |pool: &str| {
                survey.pool(pool).is_some_and(|it| it.holds_files() || it.kind == "logical" || it.kind == "zfs")
            };
            match chain.top().map(|volume| (volume, survey.why_keep(volume, Some(domain.uuid)))) {
                Some((volume, _)) if !is_made_to_order(volume.handle.pool.raw()) => {
                    plan.warn(format!("{} is kept, because it is a device", volume.id()))
                }
                Some((volume, Some(why))) => plan.warn(format!("{} is kept, because {why}", volume.id())),
                Some((volume, None)) => plan.step(DeleteVolume::new(host, volume, Danger::Destroys)),
                None => plan.warn(format!("{medium} is left alone, because it is in no active pool")),
            }
            chain
                .layers
                .get(1)
                .into_iter()
                .for_each(|base| plan.say(format!("{} stays, which {} rests on.", base.path, drive.target)));
        }
        Ok(plan)
    }
}
