use super::prelude::*;
use crate::proxmox::usage::Aliases;
use crate::proxmox::usage::leftovers::{is_left, referenced_volumes, volumes_named_after};

pub struct Destroy;

impl Op for Destroy {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        let guest = permitted(subject, access, "VM.Allocate")?;
        unless(guest.status.is_up(), "running")?;
        unlocked(guest)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = inspect(cluster, request, "Destroy", &["VM.Allocate"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let (client, place) = (&cluster.client, &inspected.place);
        inspected.require_stopped(&mut plan);
        inspected.require_free(&mut plan);
        let lift = inspected.guest.id.command("set").option("protection", "off");
        let protected = format!("it is protected; to destroy it anyway, first run: {lift}");
        plan.require(!inspected.config.flag("protection"), "not protected", protected);
        if inspected.guest.ha_state.is_some() {
            plan.warn("it is under HA, and will be taken out of it");
        }
        let mut referenced = match referenced_volumes(client, place).await {
            Ok(volumes) => volumes,
            Err(why) => {
                plan.fail(format!("cannot tell which volumes would be deleted: {why}"));
                return Ok(plan);
            }
        };
        referenced.retain(|volume| volume.folder().is_none());
        referenced.sort();
        referenced.dedup();
        let (doomed, borrowed): (Vec<_>, Vec<_>) =
            referenced.iter().cloned().partition(|volume| volume.owner() == Some(place.vmid));
        inspected.harm(cluster, &doomed, &mut plan).await;
        if doomed.is_empty() {
            plan.say("It has no volume of its own.");
        }
        doomed.iter().for_each(|volume| plan.say(format!("Deletes {volume}")));
        if !borrowed.is_empty() {
            plan.say(format!("Keeps {}, which it uses but does not own.", listed(&borrowed)));
        }
        let named = volumes_named_after(client, &inspected.survey, &place.node, place.vmid).await;
        let named = named.into_iter().flatten().flatten().filter_map(|volume| VolumeId::parse(volume.id.raw()));
        let aliases = Aliases::read(client).await.unwrap_or_default();
        let strays: Vec<_> = named.filter(|id| !aliases.is_among(id, &referenced)).collect();
        if !strays.is_empty() {
            plan.say(format!("Keeps {}, which is named after it but is not in its config.", listed(&strays)));
        }
        plan.say("It is also taken out of backup and replication jobs. Its backups stay.");

        let about = StepAbout::new(format!("Destroy {}", inspected.guest.label()))
            .command(place.command("destroy").option("purge", 1))
            .danger(Danger::Destroys);
        // Given explicitly, so that it does not depend on the server's default.
        let write = Write::delete(place.root()).param("purge", 1).param("destroy-unreferenced-disks", 0);
        plan.step(WriteAndVerify::new(client, about, (place.clone(), doomed), is_gone).after(write));
        Ok(plan)
    }
}

async fn is_gone(client: Client, (place, doomed): (GuestLocation, Vec<VolumeId>)) -> Result<Verification> {
    if !client.is_vmid_free(place.vmid).await? {
        return Ok(Verification::NotYet(format!("{} to be gone", place.vmid)));
    }
    // The task succeeds even if a volume could not be deleted.
    let mut notes = Vec::new();
    for volume in doomed {
        notes.push(match is_left(&client, &place, &volume).await {
            Ok(true) => {
                return Ok(Verification::not_done(format!("it is gone, but {volume} is still there")));
            }
            Ok(false) => format!("Deleted {volume}."),
            Err(why) => format!("Not checked that {volume} is gone: {why}"),
        });
    }
    Ok(Verification::Done { made: Vec::new(), notes })
}
