use std::sync::Arc;

use crate::model::operations::power::STORAGE;
use crate::model::{GuestStatus, Lock, Request, Result, StepAbout, Subject, escaped};
use crate::plan::{Look, Plan};
use crate::proxmox::client::{Client, Place, Write};
use crate::proxmox::cluster::Cluster;
use crate::proxmox::cluster::access::Access;
use crate::proxmox::images::saved_memory;
use crate::proxmox::ops::op::{Op, running_vm};
use crate::proxmox::preflight::guest::{Needs, inspect};
use crate::proxmox::steps::Verified;

pub struct Hibernate;

impl Op for Hibernate {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        running_vm(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let needs = Needs { verb: "Hibernate", privileges: &["VM.PowerMgmt", "VM.Config.Disk"], quorum: true };
        let (mut plan, seen) = inspect(cluster, request, needs).await?;
        let Some(seen) = seen else { return Ok(plan) };
        if !seen.place.is_vm() {
            plan.fail("it is a container, and only VMs can hibernate");
            return Ok(plan);
        } else if seen.config.lock() == Some(Lock::Suspended) {
            plan.say("It is already hibernated.");
            return Ok(plan);
        } else if seen.status() == GuestStatus::Stopped {
            plan.fail("it is not running");
        } else if seen.is_under_ha() {
            plan.fail("it is under HA, which would start it again");
        }
        seen.require_free(&mut plan);
        let storage = request.text(&STORAGE).map_or_else(|| saved_memory::storage(&seen), String::from);
        saved_memory::check(cluster, &seen, &storage, &mut plan).await;
        plan.say("It stays off, and locked against changes, until it is started.");
        let about = StepAbout::new(format!("Save its memory to {}, and turn it off", escaped(&storage)))
            .command(seen.place.command("suspend").option("todisk", 1).option("statestorage", &storage));
        let write = Write::post(seen.place.path("status/suspend")).param("todisk", 1).param("statestorage", storage);
        plan.step(Verified::new(&cluster.client, about, seen.place, is_hibernated).after(write));
        Ok(plan)
    }
}

async fn is_hibernated(client: Client, place: Place) -> Result<Look> {
    let (config, live) = tokio::try_join!(client.config(&place), client.live_status(&place))?;
    let is_saved = config.lock() == Some(Lock::Suspended) && config.get("vmstate").is_some();
    Ok(if is_saved && !live.status().is_up() { Look::done() } else { Look::NotYet("it to hibernate".into()) })
}
