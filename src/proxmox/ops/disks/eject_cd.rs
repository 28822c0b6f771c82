use crate::model::operations::cdrom::DRIVES;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::wire::DriveSource;

pub struct Eject;

impl Op for Eject {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        editable_vm(subject, access, "VM.Config.CDROM")
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = inspect_for_edit(cluster, request, "Eject the CD of", &["VM.Config.CDROM"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let next = &inspected.next;
        let mut drives = next.drives_of(DiskRole::Cdrom);
        if let Some(named) = request.text(&DRIVES).map(str::to_lowercase) {
            let named: Vec<&str> = named.split(',').map(str::trim).collect();
            for slot in named.iter().filter(|slot| drives.iter().all(|drive| drive.slot != **slot)) {
                plan.fail(format!("{} is not a CD drive", escaped(slot)));
            }
            drives.retain(|drive| named.contains(&drive.slot.as_str()));
        }
        drives.retain(|drive| drive.source != DriveSource::Empty);
        if drives.is_empty() {
            plan.say("There is nothing to eject.");
        }
        for drive in drives {
            let emptied = next.properties(&drive.slot).with_main("none", &["file", "volume", "size"]);
            let title = format!("Eject {} from {}", drive.to_disk().volume.unwrap_or_default(), drive.slot);
            plan.step(SetConfig::new(&cluster.client, &inspected, title, &drive.slot, emptied));
        }
        Ok(plan)
    }
}
