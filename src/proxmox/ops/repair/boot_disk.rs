use crate::model::operations::repair::DISK;
use crate::proxmox::ops::prelude::*;

pub struct BootDisk;

impl Op for BootDisk {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        editable_vm(subject, access, "VM.Config.Disk")
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let config = cluster.client.next_config(&cluster.locate(guest_of(request)?).await?).await?;
        let is_disk = |drive: &Drive| matches!(drive.role, DiskRole::Disk | DiskRole::Unused);
        let disks = config.drives().into_iter().filter(is_disk).map(|drive| drive.to_disk());
        Ok(disks.map(|disk| choice_for(&DISK, disk.slot, disk.volume.unwrap_or_default().to_string())).collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let named = request.required(&DISK)?.to_lowercase();
        let (mut plan, inspected) =
            inspect_for_edit(cluster, request, "Set the boot disk of", &["VM.Config.Disk"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let next = &inspected.next;
        if !inspected.place.is_vm() {
            plan.fail("it is a container, which has no boot order");
            return Ok(plan);
        }
        let client = &cluster.client;
        let free = GuestConfig::slots(&next.disk_bus()).find(|slot| inspected.is_key_free(slot));
        match next.drive(&named).as_ref().map(|drive| (drive.role, drive.volume(), free)) {
            Some((DiskRole::Disk, ..)) if next.boot_order().first() == Some(&named) => {
                plan.say(format!("It already boots from {named} first."))
            }
            Some((DiskRole::Disk, ..)) => plan.step(SetConfig::boot_first(client, &inspected, &named)),
            Some((DiskRole::Unused, Some(volume), Some(slot))) => {
                if let Err(why) = client.volume_info(&inspected.place.node, volume).await {
                    plan.fail(format!("cannot find {volume}: {why}"));
                }
                plan.say("Its old drive options, such as discard, were dropped when it was detached.");
                let title = format!("Reattach {volume} as {slot}");
                plan.step(SetConfig::new(client, &inspected, title, &slot, volume.text().raw().into()));
                plan.step(SetConfig::boot_first(client, &inspected, &slot));
            }
            Some((DiskRole::Unused, ..)) => plan.fail(format!("every {} slot is taken", next.disk_bus())),
            _ => plan.fail(format!("it has no disk {}", escaped(&named))),
        }
        Ok(plan)
    }
}
