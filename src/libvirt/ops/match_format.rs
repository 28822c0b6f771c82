use super::prelude::*;
use crate::libvirt::xml::domain_edits::set_format;
use crate::model::operations::repair::DISK;

pub struct MatchFormat;

impl Op for MatchFormat {
    async fn choices(&self, host: &Host, request: &Request) -> Result<Vec<Choice>> {
        disk_choices(host, request, &DISK).await
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected, survey) = begin_with_survey(host, request, "Match the disk format of").await?;
        let Some(disk) = inspected.disk(&request.required(&DISK)?, &mut plan) else { return Ok(plan) };
        let chain = survey.chain(&inspected, disk);
        let Some(volume) = chain.top().filter(|volume| volume.format.is_some()) else {
            plan.fail(format!("{} is not a file in an active pool, so its format cannot be read", disk.target));
            return Ok(plan);
        };
        if volume.listing == Listed::Unread {
            plan.fail(survey.why_unread(&volume.path));
            return Ok(plan);
        }
        let (target, format) = (disk.target.clone(), volume.driver_format());
        if format == disk.format {
            plan.say(format!("{target} is already read as {format}."));
            return Ok(plan);
        } else if disk.format == "raw" {
            plan.warn(
                "a guest can write such a header to its own raw disk; go on only if you know where the file is from",
            );
        }
        let file = volume.path.clone();
        let was_raw = disk.format == "raw";
        let (guest, wanted) = (inspected.key(), format.clone());
        Search::add(host, &survey, "Check that its new format harms no other guest", &mut plan, move |survey| {
            let others = survey.misread_files().filter(|(user, _)| user.guest.id.key != guest);
            let other = others.into_iter().find(|(_, path)| survey.is_same_file(path, &file));
            let objection =
                other.map(|(user, _)| format!("{} uses the file too, and not as {wanted}", user.guest.label()));
            objection.into_iter().chain(if was_raw { files_given_away(survey, &file) } else { Vec::new() }).collect()
        });
        inspected.require_changeable(host, &mut plan).await?;
        inspected.say_if_pending(&mut plan);
        let (title, wanted) =
            (format!("Read {target} as {format}, not as {}", disk.format), (target.clone(), format.clone()));
        let edit = move |it: &Definition| set_format(it.xml.raw(), target.raw(), format.raw());
        let holds = move |it: &Definition| it.drive(wanted.0.raw()).is_some_and(|drive| drive.format == wanted.1);
        plan.step(Redefine::new(host, &inspected, title, edit, holds));
        Ok(plan)
    }
}

/// A header may name any file of the host. Only an image in a pool, which no guest writes, is a likely base.
fn files_given_away(survey: &Survey, file: &HostPath) -> Vec<String> {
    let Some(top) = survey.file(file) else { return Vec::new() };
    let is_image = |path: &HostPath| {
        let is_seed = path.raw().ends_with(HostPath::SEED);
        survey.volumes.contains_key(path) && !is_seed && survey.writers_of(path).next().is_none()
    };
    let is_unlisted =
        |path: &HostPath| survey.search.is_none() && survey.pool_around(path).is_some() && survey.file(path).is_none();
    let base = top.backing.iter().map(|(path, _)| path).filter(|path| !is_image(path) && !is_unlisted(path));
    let objection = |path| format!("its header would give the guest {path}, which is not a base image in a pool");
    base.chain(&top.data_file).map(objection).collect()
}
