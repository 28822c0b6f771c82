//! Removes a guest that a plan made, after proving that it did.

use futures_util::TryFutureExt;

use super::{write_and_settle, write_and_wait};
use crate::model::{Error, GuestId, Result, TaskId, TaskState, Text, listed};
use crate::plan::{Permit, Proof, Sent, Undone};
use crate::proxmox::client::{Client, Path, Place, TaskQuery, Write};
use crate::proxmox::cluster::{Cluster, Survey};
use crate::proxmox::locks::{self, Ownership};
use crate::proxmox::wire::{GuestConfig, Upid, VolumeId};

pub async fn take_back(cluster: &Cluster, guest: &GuestId, proof: &Proof, permit: &Permit) -> Result<Undone> {
    let client = &cluster.client;
    let survey = cluster.fresh_survey().await?;
    let Ok(place) = survey.guest(guest).and_then(Place::of) else {
        return match (guest.vmid(), &proof.task) {
            // A husk has not joined its pool, so a login that is limited to one cannot see it.
            (Some(vmid), Some(task)) if was_cut_short(client, task).await? && !client.is_vmid_free(vmid).await? => {
                Err(Error::failed("its task was cut short, and this login may not see what is left"))
            }
            _ => Ok(Undone::NothingThere),
        };
    };
    let config = client.next_config(&place).await?;
    if !proof.mark.is_in(config.notes()) && !is_our_husk(client, &place, &config, proof).await? {
        return Ok(Undone::NothingThere);
    }
    if survey.membership.as_ref().is_ok_and(|membership| membership.quorate() == Some(false)) {
        return Err(Error::failed("the cluster has no quorum"));
    }
    if let Some(lock) = config.lock() {
        unlock(cluster, &survey, &place, lock, permit).await?;
    }
    if config.flag("protection") && proof.protected {
        write_and_wait(client, permit, &Write::put(place.path("config")).param("delete", "protection")).await?;
    } else if config.flag("protection") {
        return Err(Error::failed("someone has protected it since"));
    }
    if client.live_status(&place).await?.status().is_up() {
        let is_down = || client.live_status(&place).map_ok(|live| !live.status().is_up());
        write_and_settle(client, permit, &Write::post(place.path("status/stop")), is_down).await?;
    }
    // While the guest still holds the id, no other can make a volume that bears it.
    let left = remove_strays(client, &place, proof, permit).await?;
    let destroy = Write::delete(place.root()).param("purge", 1);
    write_and_settle(client, permit, &destroy, || client.is_vmid_free(place.vmid)).await?;
    if left.is_empty() {
        Ok(Undone::TakenBack)
    } else {
        Err(Error::failed(format!("it is gone, but not {}", listed(left))))
    }
}

/// A task that fails in the ordinary way cleans up after itself.
async fn was_cut_short(client: &Client, task: &TaskId) -> Result<bool> {
    match client.task_state(task).await? {
        TaskState::Running => Err(Error::failed(format!("the task that makes it still runs: {}", task.key))),
        TaskState::Failed(why) => Ok(why == "unexpected status" || why.raw().contains("interrupt")),
        _ => Ok(false),
    }
}

/// A husk has no mark. It is ours if our task died, and no other has been filed under its id since.
async fn is_our_husk(client: &Client, place: &Place, config: &GuestConfig, proof: &Proof) -> Result<bool> {
    let is_bare = config.entries().all(|(key, _)| ["lock", "description"].contains(&key));
    if !is_bare {
        return Ok(false);
    }
    let Some(task) = &proof.task else {
        return Err(Error::failed("a half-made guest has its id, and nothing proves that it is this plan's"));
    };
    let ours = Upid::parse(task.key.raw()).filter(|upid| upid.node == place.node);
    let (Some(ours), true) = (ours, was_cut_short(client, task).await?) else { return Ok(false) };
    let ours = ours.into_task(&client.source, TaskState::Unknown, None);
    let others = client.node_tasks(&place.node, TaskQuery::OfGuest(place.vmid)).await?;
    Ok(others.iter().all(|other| other.id == ours.id || other.started < ours.started))
}

async fn unlock(cluster: &Cluster, survey: &Survey, place: &Place, lock: &Text, permit: &Permit) -> Result<()> {
    let (client, command) = (&cluster.client, place.command("unlock"));
    match locks::ownership(client, &survey.resources, place, lock).await {
        Ownership::Stale if matches!(lock.raw(), "create" | "clone" | "migrate") => {}
        Ownership::Owned(task) => return Err(Error::failed(format!("it is held by {}", locks::describe(&task)))),
        _ => return Err(Error::failed(format!("it is locked ({lock})"))),
    }
    // The API cannot unlock a container.
    let route = match place.is_vm() {
        true => cluster.ready_root_route(survey, &place.node),
        false => cluster.shell_to(survey, &place.node).map(crate::proxmox::root::RootRoute::Shell),
    };
    let unlock = client.source.command("unlock").arg(place.vmid);
    let locked = format!("it is locked ({lock}), which only root can lift; run `{unlock}`");
    let root = route.ok_or(Error::failed(locked))?.open(client, &command, &place.node).await?;
    match root.send(permit, &Write::put(place.path("config")).param("delete", "lock").param("skiplock", 1)).await {
        Sent::Done | Sent::Task(_) => Ok(()),
        Sent::Refused(why) | Sent::Unknown(why) => Err(why),
    }
}

/// Deletes the half-written volumes of a task that died. Returns those that would not go.
pub async fn remove_strays(client: &Client, place: &Place, proof: &Proof, permit: &Permit) -> Result<Vec<String>> {
    let referenced = crate::proxmox::leftovers::referenced_volumes(client, place).await?;
    let mut left = Vec::new();
    let here = proof.searched.iter().map(|storage| (&place.node, storage, &proof.strangers));
    let on_the_way = proof.stops.iter().map(|stop| (&stop.node, &stop.storage, &stop.strangers));
    for (node, storage, strangers) in here.chain(on_the_way).collect::<Vec<_>>() {
        let is_here = *node == place.node;
        let volumes = match client.volumes_of(node, storage.raw(), place.vmid).await {
            Err(why) if !is_here => {
                left.push(format!("what {storage} on {node} may hold of it ({why})"));
                continue;
            }
            volumes => volumes?,
        };
        // On another node's own storage, a volume is a stray even if it has the name of one in use here.
        let is_apart = !is_here && client.storage_status(node, storage.raw()).await?.shared.flag() == Some(false);
        let new = volumes.iter().filter(|volume| !strangers.contains(&volume.id));
        let disks = new.filter_map(|volume| VolumeId::parse(volume.id.raw())).filter(|id| id.folder().is_none());
        for stray in disks.filter(|disk| is_apart || !referenced.iter().any(|used| used.is_same_volume(disk))) {
            if let Err(why) = write_and_wait(client, permit, &Write::delete(Path::volume(node, &stray))).await {
                left.push(format!("{stray} ({why})"));
            }
        }
    }
    Ok(left)
}
