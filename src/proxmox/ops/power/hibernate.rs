use crate::model::operations::power::STORAGE;
use crate::proxmox::images::saved_memory;
use crate::proxmox::ops::prelude::*;

pub struct Hibernate;

impl Op for Hibernate {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        running_vm(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = inspect(cluster, request, "Hibernate", &["VM.PowerMgmt", "VM.Config.Disk"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        if !inspected.place.is_vm() {
            plan.fail("it is a container, and only VMs can hibernate");
            return Ok(plan);
        } else if inspected.config.lock() == Some(Lock::Suspended) {
            plan.say("It is already hibernated.");
            return Ok(plan);
        } else if inspected.status() == GuestStatus::Stopped {
            plan.fail("it is not running");
        } else if inspected.is_under_ha() {
            plan.fail("it is under HA, which would start it again");
        }
        inspected.require_free(&mut plan);
        let storage = request.text(&STORAGE).map_or_else(|| saved_memory::storage(&inspected), String::from);
        saved_memory::check(cluster, &inspected, &storage, &mut plan).await;
        plan.say("It stays off, and locked against changes, until it is started.");
        let about = StepAbout::new(format!("Save its memory to {}, and turn it off", escaped(&storage)))
            .command(inspected.place.command("suspend").option("todisk", 1).option("statestorage", &storage));
        let write =
            Write::post(inspected.place.path("status/suspend")).param("todisk", 1).param("statestorage", storage);
        plan.step(WriteAndVerify::new(&cluster.client, about, inspected.place, is_hibernated).after(write));
        Ok(plan)
    }
}

async fn is_hibernated(client: Client, place: GuestLocation) -> Result<Verification> {
    let (config, live) = tokio::try_join!(client.config(&place), client.live_status(&place))?;
    let is_saved = config.lock() == Some(Lock::Suspended) && config.get("vmstate").is_some();
    Ok(if is_saved && !live.status().is_up() {
        Verification::done()
    } else {
        Verification::NotYet("it to hibernate".into())
    })
}
