use std::sync::Arc;

use async_trait::async_trait;

use super::boot_disk::DISK;
use super::{Op, disk_choices};
use crate::libvirt::host::Host;
use crate::libvirt::steps::Redefine;
use crate::libvirt::survey::Survey;
use crate::libvirt::xml::Definition;
use crate::libvirt::xml::domain_edits::set_format;
use crate::model::{Choice, Group, Operation, Request, Result, Takes};
use crate::plan::Plan;

pub const MATCH_FORMAT: Operation = Operation {
    id: "match-format",
    title: "Match disk format",
    about: "Have a libvirt guest read a disk in the format that its file has",
    group: Group::Fixes,
    takes: Takes::OneGuest,
    fields: &[DISK],
    urgent: false,
};

pub struct MatchFormat;

#[async_trait]
impl Op for MatchFormat {
    fn info(&self) -> &'static Operation {
        &MATCH_FORMAT
    }

    async fn choices(&self, host: &Host, request: &Request) -> Result<Vec<Choice>> {
        disk_choices(host, request, &DISK).await
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let ((mut plan, seen), survey) =
            tokio::try_join!(host.begin(request, "Match the disk format of"), Survey::take(host))?;
        let Some(disk) = seen.disk(&request.required::<String>(&DISK)?, &mut plan) else { return Ok(plan) };
        let chain = survey.chain(&seen, disk);
        let Some(volume) = chain.top().filter(|volume| volume.format.is_some()) else {
            plan.fail(format!("{} is no file in an active pool, so its format cannot be read", disk.target));
            return Ok(plan);
        };
        let (target, format) = (disk.target.clone(), volume.driver_format());
        if format == disk.format {
            plan.say(format!("{target} is already read as {format}."));
            return Ok(plan);
        } else if disk.format == "raw" {
            plan.warn(
                "a guest can write such a header to its own raw disk; go on only if you know where the file is from",
            );
            volume.backing.iter().for_each(|(path, _)| plan.warn(format!("it would let the guest read {path}")));
        }
        seen.require_changeable(host, &mut plan).await?;
        seen.say_if_pending(&mut plan);
        let (title, wanted) =
            (format!("Read {target} as {format}, not as {}", disk.format), (target.clone(), format.clone()));
        let edit = move |it: &Definition| set_format(it.xml.raw(), target.raw(), format.raw());
        let holds = move |it: &Definition| it.drive(wanted.0.raw()).is_some_and(|drive| drive.format == wanted.1);
        plan.step(Redefine::new(host, &seen, title, edit, holds));
        Ok(plan)
    }
}
