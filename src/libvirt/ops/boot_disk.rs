use super::prelude::*;
use crate::libvirt::xml::domain_edits::boot_first;
use crate::model::operations::repair::DISK;

pub struct BootDisk;

impl Op for BootDisk {
    async fn choices(&self, host: &Host, request: &Request) -> Result<Vec<Choice>> {
        disk_choices(host, request, &DISK).await
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Set the boot disk of").await?;
        let Some(disk) = inspected.disk(&request.required(&DISK)?, &mut plan) else { return Ok(plan) };
        let (target, wanted) = (disk.target.clone(), disk.target.clone());
        if inspected.next.boot_order.first() == Some(&target) {
            plan.say(format!("{target} is already first."));
            return Ok(plan);
        }
        inspected.require_changeable(host, &mut plan).await?;
        inspected.say_if_pending(&mut plan);
        let title = format!("Put {target} first in its boot order");
        let edit = move |it: &Definition| boot_first(it.xml.raw(), target.raw(), &it.boot_order);
        let holds = move |it: &Definition| it.boot_order.iter().find(|name| **name != "kernel") == Some(&wanted);
        plan.step(Redefine::new(host, &inspected, title, edit, holds));
        Ok(plan)
    }
}
