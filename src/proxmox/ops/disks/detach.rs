use super::named;
use crate::proxmox::ops::prelude::*;

const ROLES: &[DiskRole] = &[DiskRole::Disk, DiskRole::Firmware];

pub struct Detach;

impl Op for Detach {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        super::applies(subject, access)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        super::choices(cluster, request, ROLES).await
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, edit) = editing::begin(cluster, request, "Detach a disk of").await?;
        let Some(mut edit) = edit else { return Ok(plan) };
        let Some(drive) = named(&edit, request, ROLES, &mut plan)? else { return Ok(plan) };
        let (slot, is_vm) = (&drive.slot, edit.inspected.place.is_vm());
        let is_disk = |device: &String| edit.next.drive(device).is_some_and(|drive| drive.role == DiskRole::Disk);
        if slot == "rootfs" {
            plan.fail("a container cannot be without its rootfs");
        } else if is_vm && edit.next.boot_order().into_iter().find(is_disk).as_ref() == Some(slot) {
            plan.warn("this is the disk that it boots from");
        }
        if is_vm && edit.inspected.status().is_up() {
            plan.warn("it is running, and may lose the disk at once; unmount it in the guest first");
        }
        plan.say(match drive.volume().is_some_and(|volume| volume.owner() == Some(edit.inspected.place.vmid)) {
            true => "Its data stays, as an unused disk. Its options, such as discard, are dropped.",
            false => "Its data stays. It is not the guest's own volume, so the config will no longer name it.",
        });
        edit.remove(slot);
        edit.finish(cluster, Some(format!("Detach {slot}")), &mut plan);
        Ok(plan)
    }
}
