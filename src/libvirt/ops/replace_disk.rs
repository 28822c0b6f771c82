//! Resizing an undersized overlay fails, or hides its base behind zeros. Only a new one repairs it.

use super::prelude::*;
use super::volume_changes;
use crate::libvirt::qcow2::{self, Content};
use crate::libvirt::xml::domain_edits::set_file;
use crate::model::operations::power::START;
use crate::model::operations::repair::DISK;

pub struct ReplaceDisk;

impl Op for ReplaceDisk {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        no_template(subject)
    }

    async fn choices(&self, host: &Host, request: &Request) -> Result<Vec<Choice>> {
        disk_choices(host, request, &DISK).await
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected, survey) = begin_with_survey(host, request, "Replace the overlay of").await?;
        let Some(disk) = inspected.disk(&request.required(&DISK)?, &mut plan) else { return Ok(plan) };
        plan.disregards(&[Aspect::Settings]);
        let (chain, target, is_up) = (survey.chain(&inspected, disk), disk.target.clone(), inspected.is_up());
        if let Some(unread) = chain.top().filter(|volume| volume.listing == Listed::Unread) {
            plan.fail(survey.why_unread(&unread.path));
            return Ok(plan);
        }
        let is_own = disk.format == "qcow2" && disk.is_own_disk() && !inspected.guest.is_template();
        let overlay = chain.top().filter(|volume| volume.is("qcow2") && is_own);
        let Some((old, (base, format))) = overlay.and_then(|old| Some((old, old.backing.clone()?))) else {
            plan.fail(format!("{target} is not a writable qcow2 overlay of a guest in an active pool"));
            return Ok(plan);
        };
        let Some(target_pool) = TargetPool::named(&survey, old.handle.pool.raw(), &Mark::random(), &mut plan) else {
            return Ok(plan);
        };
        inspected.require_changeable(host, &mut plan).await?;
        match &chain.end {
            End::Missing(file) => plan.fail(format!("{file} is missing, and a new overlay would need it too")),
            _ if !base.is_local() => plan.fail("its base is on the network, where a pool cannot make an overlay of it"),
            _ if disk.is_encrypted || old.is_encrypted => plan.fail("it is encrypted, and a new overlay would not be"),
            _ => match survey.why_no_overlay_on(&base) {
                Some(why) => plan.fail(format!("its base {base}: {why}")),
                None => plan.pass(format!("its base is {base}")),
            },
        }
        plan.say(format!("{target} gets a new overlay on the same base. {} is kept.", old.id()));
        let content = qcow2::content(&host.client, old).await;
        let loss = match &content {
            Ok(Content::Untouched) if !is_up => None,
            Ok(Content::Untouched) => {
                Some("it is running, so it may have written what its overlay does not show yet".into())
            }
            Ok(Content::Masked) => {
                Some("the old overlay holds zeros, and at most one cluster that the guest may have written".into())
            }
            Ok(Content::Written) => {
                Some(format!("the old overlay holds up to {} of the guest's writes or snapshots", old.allocation))
            }
            Err(why) => Some(format!("the old overlay may hold the guest's writes, and {why}")),
        };
        match loss {
            Some(loss) => plan.warn(format!("{loss}; the guest loses that, and starts again from its base")),
            None => {
                plan.pass("it is off, and has never written to the old overlay, so nothing is lost");
                volume_changes::require_unchanged(host, [old], &mut plan);
            }
        }
        let new = target_pool.marked(&format!("{}-{}", inspected.domain().name.raw(), target.raw()), ".qcow2");
        let usual = chain.layers.get(1).and_then(|base| base.capacity).map(|base| base.max(old.capacity));
        let overlay = Recipe::Overlay { base, format: format.or(Some("raw".into())), asked: None, usual };
        plan.step(MakeVolume::new(host, &new, overlay));
        if is_up {
            plan.step(power::cut(host, inspected.domain()));
        }
        let (title, wanted) = (format!("Point {target} at the new overlay"), Medium::File(new.path.clone()));
        let edit = move |it: &Definition| set_file(it.xml.raw(), target.raw(), Some((&new.path, "qcow2")));
        let holds = move |it: &Definition| it.disks().any(|disk| disk.medium == wanted);
        let danger = if content == Ok(Content::Untouched) { Danger::Ordinary } else { Danger::Irreversible };
        plan.step(Redefine::new(host, &inspected, title, edit, holds).danger(danger));
        if is_up {
            plan.step(power::start(host, inspected.domain()));
        } else {
            plan.suggest_afterwards("Start it", inspected.request(&START));
        }
        Ok(plan)
    }
}
