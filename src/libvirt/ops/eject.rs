use super::prelude::*;
use crate::libvirt::steps::Live;
use crate::libvirt::xml::domain_edits::{drive_xml, set_file};
use crate::model::DiskRole;
use crate::model::operations::cdrom::DRIVES;

pub struct Eject;

impl Op for Eject {
    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Eject the CD of").await?;
        let named: Vec<&str> =
            request.text(&DRIVES).into_iter().flat_map(|names| names.split(',')).map(str::trim).collect();
        for name in named.iter().filter(|name| inspected.now().drive(name).is_none_or(|drive| drive.is_disk)) {
            plan.fail(format!("it has no CD drive '{}'", escaped(name)));
        }
        let is_meant = |drive: &&Drive| {
            if named.is_empty() { drive.role() == DiskRole::Cdrom } else { named.contains(&drive.target.raw()) }
        };
        let filled = |definition: &Definition| -> Vec<Text> {
            let drives = definition.drives.iter().filter(is_meant).filter(|drive| drive.medium != Medium::Empty);
            drives.map(|drive| drive.target.clone()).collect()
        };
        let (next, live) = (filled(&inspected.next), inspected.live.as_ref().map(filled).unwrap_or_default());
        if next.is_empty() && live.is_empty() {
            plan.say("Its CD drives are already empty.");
        } else if !next.is_empty() && inspected.is_persistent(host).await? {
            let (title, emptied) = (format!("Empty {}", listed(&next)), next.clone());
            let edit = move |it: &Definition| {
                next.iter().try_fold(it.xml.raw().to_owned(), |xml, at| set_file(&xml, at.raw(), None))
            };
            let holds = move |it: &Definition| {
                it.drives.iter().all(|it| !emptied.contains(&it.target) || it.medium == Medium::Empty)
            };
            plan.step(Redefine::new(host, &inspected, title, edit, holds));
        }
        for target in live {
            let device = drive_xml(&set_file(inspected.now().xml.raw(), target.raw(), None)?, target.raw())?;
            let title = format!("Eject {target} in the running guest");
            plan.step(Live::new(host, title, writes::UPDATE_DEVICE, inspected.domain(), device.into()));
        }
        Ok(plan)
    }
}
