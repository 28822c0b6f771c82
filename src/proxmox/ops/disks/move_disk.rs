use super::{format_on, named_volume, snapshots_using};
use crate::model::operations::disk::{DELETE_SOURCE, STORAGE};
use crate::proxmox::ops::prelude::*;

const ROLES: &[DiskRole] = &[DiskRole::Disk, DiskRole::Firmware];

pub struct Move;

impl Op for Move {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        super::applies(subject, access)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        super::choices(cluster, request, ROLES).await
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (storage, deletes): (String, _) = (request.required(&STORAGE)?, request.flag(&DELETE_SOURCE));
        let (mut plan, edit) = editing::begin(cluster, request, "Move a disk of").await?;
        let Some(edit) = edit else { return Ok(plan) };
        let (place, is_up) = (&edit.inspected.place, edit.inspected.status().is_up());
        edit.inspected.survey.require(&mut plan, &place.acl(), "VM.Config.Disk");
        let Some((drive, old)) = named_volume(&edit, request, ROLES, &mut plan)? else { return Ok(plan) };
        let (slot, shown) = (&drive.slot, escaped(&storage));
        if old.storage() == storage {
            plan.say(format!("{slot} is already on {shown}."));
            return Ok(plan);
        } else if is_up && (!place.is_vm() || slot == "tpmstate0") {
            plan.fail(format!("{slot} can be moved only while the guest is stopped"));
        }
        let used = cluster.client.volume_info(&place.node, &old).await.ok().and_then(|info| info.used.size());
        let sizes = Sizes { data: used, virtual_size: drive.size };
        target::check(edit.site(cluster), &storage, target::disk_content(place.kind), sizes, None, &mut plan).await;
        match snapshots_using(cluster, place, &old).await? {
            users if users.is_empty() => {}
            users if deletes => {
                plan.fail(format!("the old volume cannot be deleted, since these snapshots use it: {users}"))
            }
            users => {
                plan.warn(format!("these snapshots stay on the old volume, and a rollback returns to it: {users}"))
            }
        }
        if deletes && (old.is_base_image() || old.owner() != Some(place.vmid)) {
            plan.fail(format!("other guests may depend on {old}, so it is not deleted with the move"));
        } else if deletes {
            edit.inspected.harm_disk(cluster, &old, &mut plan).await;
        }
        plan.say(match deletes {
            true => format!("{old} is deleted once the copy is complete."),
            false => format!("{old} stays, as an unused disk."),
        });
        let (write, command) = match place.is_vm() {
            true => (Write::post(place.path("move_disk")).param("disk", slot), place.command("move-disk")),
            false => (Write::post(place.path("move_volume")).param("volume", slot), place.command("move-volume")),
        };
        let format = format_on(&edit, &storage).filter(|_| slot != "tpmstate0");
        let write = write.param("storage", &storage).param("delete", u8::from(deletes)).optional("format", format);
        let command = command.arg(slot).arg(&storage).option("delete", u8::from(deletes));
        let about = StepAbout::new(format!("Copy {slot} to {shown}, and use the copy"))
            .command(format.into_iter().fold(command, |command, format| command.option("format", format)))
            .danger(if deletes { Danger::Irreversible } else { Danger::Ordinary });
        let step = WriteAndVerify::new(&cluster.client, about, (place.clone(), slot.clone(), storage), has_moved);
        plan.step(step.after(write.optional("digest", edit.next.digest.as_ref())).abortable());
        Ok(plan)
    }
}

async fn has_moved(client: Client, (place, slot, storage): (GuestLocation, String, String)) -> Result<Verification> {
    let drive = client.config(&place).await?.drive(&slot);
    Ok(match drive.as_ref().and_then(|drive| drive.volume()).filter(|volume: &&VolumeId| volume.storage() == storage) {
        Some(volume) => Verification::noting(format!("{slot} is now {volume}.")),
        None => Verification::not_done(format!("{slot} has not moved")),
    })
}
