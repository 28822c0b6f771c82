use super::{named_volume, snapshots_using};
use crate::proxmox::ops::prelude::*;
use crate::proxmox::usage::leftovers;

pub struct Delete;

impl Op for Delete {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        super::applies(subject, access)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        super::choices(cluster, request, &[DiskRole::Unused]).await
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, edit) = editing::begin(cluster, request, "Delete a disk of").await?;
        let Some(mut edit) = edit else { return Ok(plan) };
        let Some((drive, volume)) = named_volume(&edit, request, &[DiskRole::Unused], &mut plan)? else {
            return Ok(plan);
        };
        let place = edit.inspected.place.clone();
        edit.remove(&drive.slot);
        if volume.owner() != Some(place.vmid) {
            plan.say(format!("{volume} is not the guest's own, so its data stays."));
            edit.inspected.harm(cluster, &[], &mut plan).await;
            edit.finish(cluster, Some(format!("Forget {volume}")), &mut plan);
            return Ok(plan);
        }
        edit.inspected.survey.require(&mut plan, &format!("/storage/{}", volume.storage()), "Datastore.AllocateSpace");
        match snapshots_using(cluster, &place, &volume).await {
            Ok(users) => {
                plan.require(users.is_empty(), "no snapshot uses it", format!("these snapshots use it: {users}"))
            }
            Err(why) => plan.fail(format!("cannot tell whether a snapshot uses it: {why}")),
        }
        edit.inspected.harm_disk(cluster, &volume, &mut plan).await;
        edit.danger = Danger::Destroys;
        edit.finish(cluster, Some(format!("Delete {volume}")), &mut plan);
        let about = StepAbout::new("Check that it is gone");
        plan.step(WriteAndVerify::new(&cluster.client, about, (place, volume), is_gone));
        Ok(plan)
    }
}

async fn is_gone(client: Client, (place, volume): (GuestLocation, VolumeId)) -> Result<Verification> {
    Ok(match leftovers::is_left(&client, &place, &volume).await? {
        true => Verification::not_done(format!("the config no longer names {volume}, but it is still there")),
        false => Verification::noting(format!("Deleted {volume}.")),
    })
}
