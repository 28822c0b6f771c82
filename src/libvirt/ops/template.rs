use super::prelude::*;
use super::volume_changes;
use crate::libvirt::xml::domain_edits::set_file;

pub struct Template;

impl Op for Template {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        no_template(subject).and(stopped(subject))
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected, survey) = begin_with_survey(host, request, "Make a template of").await?;
        let (mark, mut bases, mut old) = (Mark::random(), Vec::new(), Vec::new());
        inspected.require_stopped(&mut plan);
        inspected.require_changeable(host, &mut plan).await?;
        let has_snapshots = !host.client.snapshots(inspected.domain()).await?.snapshots.is_empty();
        let refusal = "it has snapshots, which a base image cannot hold; delete them first";
        plan.require(!has_snapshots, "no snapshots", refusal);
        for disk in inspected.next.disks().filter(|disk| disk.is_copied()) {
            let chain = survey.chain(&inspected, disk);
            match (chain.top(), survey.why_not_copy_drive(disk)) {
                (Some(volume), _) if volume.path.is_base() => {}
                (_, Some(why)) => plan.fail(format!("{}: {why}", disk.target)),
                (None, None) => plan.fail(format!("{} has no file", disk.target)),
                (Some(volume), None) => {
                    let Some(target_pool) = TargetPool::named(&survey, volume.handle.pool.raw(), &mark, &mut plan)
                    else {
                        continue;
                    };
                    target_pool.check_room(chain.allocation(), Default::default(), &mut plan);
                    let base = target_pool
                        .marked(&format!("{}-{}", inspected.domain().name.raw(), disk.target.raw()), HostPath::BASE);
                    let from = Original::stored(volume, Some(&disk.format), &mut plan);
                    plan.step(MakeVolume::new(host, &base, Recipe::Copy { from, size: None }));
                    bases.push((disk.target.clone(), base.path));
                    if disk.is_own_disk() {
                        old.push(volume);
                        old.extend(disk.data_file.as_ref().and_then(|file| survey.volumes.get(file)));
                    }
                }
            }
        }
        if bases.is_empty() && inspected.guest.is_template() {
            plan.say("It is already a template.");
            return Ok(plan);
        } else if bases.is_empty() && !plan.is_refused() {
            plan.fail("it has no disk of its own");
        }
        plan.say(
            "Each disk is flattened into a read-only base image. The guest can then be cloned, but no longer run.",
        );
        let wanted: Vec<_> = bases.iter().map(|(_, path)| Medium::File(path.clone())).collect();
        let edit = move |it: &Definition| {
            let xml = it.xml.raw().to_owned();
            bases.iter().try_fold(xml, |xml, (at, path)| set_file(&xml, at.raw(), Some((path, "qcow2"))))
        };
        let holds = move |it: &Definition| wanted.iter().all(|base| it.disks().any(|disk| disk.medium == *base));
        let redefine = Redefine::new(host, &inspected, "Point it at the base images", edit, holds);
        plan.step(redefine.danger(Danger::Irreversible));
        let doomed = volume_changes::unused(host, &survey, &inspected, &old, &mut plan);
        old.retain(|volume| doomed.iter().all(|it| it.volume.path != volume.path));
        volume_changes::require_unchanged(host, old, &mut plan);
        volume_changes::deletes(host, &survey, Some(&inspected), doomed, Danger::Irreversible, &mut plan);
        Ok(plan)
    }
}
