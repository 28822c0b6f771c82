use super::{
    call::Call,
    route::{Outcome, Route, data, route},
};
use crate::sim::{
    cluster::{Cluster, volume},
    refusal::Result,
};

pub fn routes() -> Vec<Route> {
    const SCHEMA: &str = "purge:b destroy-unreferenced-disks:b skiplock:b@vm force:b@ct";
    vec![route("DELETE GUEST", destroy).takes(&[SCHEMA]).on_guest("VM.Allocate")]
}

fn check(cluster: &Cluster, call: &Call) -> Result {
    let (at, guest) = (call.at(), cluster.guest(call.at())?);
    let replicated = cluster.setup.replication_jobs.iter().any(|job| job.guest == at.vmid);
    if guest.config.flag("protection") {
        refuse!("can't remove {at} - protection mode enabled");
    } else if guest.ha.is_some() && !call.flag("purge") {
        refuse!("unable to remove {at} - used in HA resources and purge parameter not set.");
    } else if replicated && !call.flag("purge") {
        refuse!("There is a replication job '{}-0' for guest '{0}' - Please remove that first.", at.vmid);
    } else if guest.run.is_some() && !call.flag("force") {
        refuse!("{at} is running - destroy failed");
    }
    Ok(())
}

/// The guest's own volumes that will go with it.
fn doomed_volumes(cluster: &Cluster, call: &Call) -> Result<Vec<String>> {
    let (at, guest) = (call.at(), cluster.guest(call.at())?);
    let future = guest.future_config();
    let configs = [&guest.config, &future].into_iter().chain(guest.snapshots.iter().map(|snapshot| &snapshot.config));
    let mut volids: Vec<_> = configs.flat_map(|config| config.volumes().map(|(_, drive)| drive.head)).collect();
    if call.flag("destroy-unreferenced-disks") {
        for storage in cluster.storages.values().filter(|storage| storage.enabled_on(at.node)) {
            volids.extend(storage.volumes(at.node).map(|(name, volume)| storage.volid(name, volume)));
        }
    }
    let owned = |name| volume::folder(name).is_none() && volume::owner(name) == Some(at.vmid);
    let mut volids: Vec<_> =
        volids.iter().filter(|volid| cluster.resolve(volid).is_ok_and(|(_, name)| owned(name))).cloned().collect();
    volids.sort();
    volids.dedup();
    for volid in &volids {
        let (storage, name) = cluster.resolve(volid)?;
        if storage.has_clones_of(at.node, name) {
            refuse!("base volume '{volid}' is still in use by linked cloned");
        }
    }
    Ok(volids)
}

fn destroy(cluster: &mut Cluster, call: &Call) -> Outcome {
    let (at, skip_lock, request) = (call.at(), call.skip_lock()?, call.clone());
    check(cluster, call)?;
    data(cluster.start_task(call.origin(), &at.task("destroy"), at.vmid, move |worker| async move {
        worker.lock(at).await?;
        worker.work(1.0).await?;
        worker.with(|cluster| {
            check(cluster, &request)?;
            let guest = cluster.guest(at)?;
            guest.check_lock(skip_lock || guest.config.get("lock") == Some("suspended"))?;
            for volid in doomed_volumes(cluster, &request)? {
                cluster.free_and_log(worker.pid, at.node, &volid);
            }
            // Without quorum this fails, and the disks are already gone.
            cluster.edit(at)?;
            cluster.remove_guest(at.vmid);
            if request.flag("purge") {
                cluster.log(worker.pid, format!("purging {at} from related configurations.."));
                cluster.setup.replication_jobs.retain(|job| job.guest != at.vmid);
                let selections = cluster.setup.backup_jobs.iter_mut().filter_map(|job| job.guests.as_mut());
                selections.for_each(|guests| guests.retain(|vmid| *vmid != at.vmid));
            }
            Ok(())
        })
    }))
}
