//! Creating VMs and containers.

use super::config_keys::{self, CONTAINER, VM};
use super::content::check_volume_access;
use super::prelude::*;
use crate::sim::Inner;
use crate::sim::cluster::disks::make_drive;
use crate::sim::cluster::power;
use crate::sim::cluster::worker::lock_timeout;

pub fn routes() -> Vec<Route> {
    const COMMON: &str = "vmid!:vmid pool storage start:b force:b unique:b bwlimit:n";
    vec![
        route("POST N/qemu", create).takes(&[VM, COMMON, "import-working-storage archive"]),
        route("POST N/lxc", create).takes(&[CONTAINER, COMMON, "ostemplate! password ssh-public-keys restore:b"]),
    ]
}

/// The right to make a guest comes from its id, or from the pool that it will join.
pub fn check_allocation(cluster: &Cluster, call: &Call, vmid: u32) -> Result {
    let pool = call.get("pool");
    if let Some(pool) = pool.filter(|pool| !cluster.pools.contains_key(*pool)) {
        return Err(Refusal::forbidden(&format!("pool '{pool}' does not exist")));
    }
    let through_pool = pool.is_some_and(|pool| cluster.may(&call.who, &format!("/pool/{pool}"), "VM.Allocate"));
    let allowed = through_pool || cluster.may_on_guest(&call.who, vmid, "VM.Allocate");
    if allowed { Ok(()) } else { Err(Refusal::forbidden("")) }
}

fn create(cluster: &mut Cluster, call: &Call) -> Outcome {
    let at = call.at();
    if call.get("archive").is_some() || call.flag("restore") {
        return super::restore::restore(cluster, call);
    } else if at.kind == Kind::Vm && call.get("force").is_some() {
        return Err(Refusal::parameter("archive", "missing property required by 'force'"));
    }
    cluster.need_quorum(at.node)?;
    check_allocation(cluster, call, at.vmid)?;
    let mut config = config_keys::settings(cluster, call, call.get("pool"))?;
    if at.kind == Kind::Container {
        prepare_container(cluster, call, &mut config)?;
    }
    let context = format!("unable to create {at} - ");
    if cluster.lock_file_held(at) {
        refuse!("{context}{}", lock_timeout(at));
    } else if let Some(other) = cluster.guests.get(&at.vmid) {
        refuse!("{context}{} already exists on node '{}'", other.at, cluster.name(other.at.node));
    }
    cluster.insert_guest(Guest { config: Config::parse("lock: create"), ..Guest::new(at) });

    let request = call.clone();
    guest_task(cluster, call, "create", move |worker| async move {
        worker.lock(at).await?;
        let mut made = Vec::new();
        let built = build(&worker, &request, config, &mut made).await;
        worker.with(|cluster| {
            if let Err(refusal) = built {
                undo(cluster, at, &made);
                return Err(refusal.after(&context));
            }
            if request.flag("start") && !request.flag("template") {
                cluster.log(worker.pid, "Execute autostart");
                cluster.start_task(request.origin(), &at.task("start"), at.vmid, move |next| {
                    power::start(next, at, false)
                });
            }
            Ok(())
        })
    })
}

/// What a create or a clone does when it fails in the ordinary way.
pub fn undo(cluster: &mut Cluster, at: At, made: &[String]) {
    made.iter().for_each(|volid| drop(cluster.free(at.node, volid)));
    if cluster.quorate(at.node) {
        cluster.remove_guest(at.vmid);
    }
}

fn prepare_container(cluster: &Cluster, call: &Call, config: &mut Config) -> Result {
    check_volume_access(cluster, call, call.text("ostemplate"))?;
    cluster.existing_volume(call.node, call.text("ostemplate"))?;
    if config.get("rootfs").is_none() {
        let storage = call.get("storage").unwrap_or("local");
        cluster.require_space_on(&call.who, storage)?;
        cluster.disk_storage(call.node, storage, Kind::Container)?;
        config.set("rootfs", format!("{storage}:4"));
    }
    config.0.retain(|key, value| key != "unprivileged" || value != "0");
    let hostname = format!("CT{}", call.at().vmid);
    for (key, value) in
        [("arch", "amd64"), ("ostype", "debian"), ("memory", "512"), ("swap", "512"), ("hostname", &hostname)]
    {
        config.0.entry(key.into()).or_insert(value.into());
    }
    Ok(())
}

async fn build(worker: &Worker, call: &Call, mut config: Config, made: &mut Vec<String>) -> Result {
    let at = call.at();
    let drives: Vec<_> = config.drives().map(|(key, drive)| (key.to_owned(), drive.to_string())).collect();
    for (key, text) in drives {
        let drive = make_drive(worker, at, (&key, &text), call.flag("template"), made).await?;
        config.set(&key, drive);
    }
    if at.kind == Kind::Container {
        let archive = worker
            .with(|cluster| cluster.resolve(call.text("ostemplate")).map(|(storage, name)| storage.path(name)))?;
        worker.log(format!("extracting archive '{archive}'"));
    }
    worker.work(at.kind.pick(0.5, 4.0)).await?;
    worker.with(|cluster| {
        if at.kind == Kind::Vm {
            if config.get("boot").is_none() {
                config.set_boot_order(&config.default_boot_order());
            }
            config_keys::check_boot_order(&config)?;
            cluster.identify_new_vm(&mut config);
        }
        let guest = cluster.edit(at)?;
        (guest.config, guest.pool) = (config, call.get("pool").map(Into::into));
        if at.kind == Kind::Container { cluster.install(at, Inner::without_agent()) } else { Ok(()) }
    })
}
