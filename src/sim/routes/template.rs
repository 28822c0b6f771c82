//! Converting a guest to a template. Every disk in its config is renamed, whichever guest owns it.

use super::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        route("POST VM/template", convert_vm).takes(&["disk"]).on_guest("VM.Allocate"),
        route("POST CT/template", convert_container).on_guest("VM.Allocate"),
    ]
}

fn check_convertible(cluster: &Cluster, at: At, one_disk: bool) -> Result {
    let (guest, kind) = (cluster.guest(at)?, at.kind.pick("VM", "CT"));
    guest.check_lock(false)?;
    if !guest.snapshots.is_empty() {
        refuse!("unable to create template, because {kind} contains snapshots");
    } else if guest.is_template() && !one_disk {
        refuse!("you can't convert a template to a template");
    } else if guest.run.is_some() {
        refuse!("you can't convert a {kind} to template if {} is running", at.kind.pick("VM", "the CT"));
    }
    Ok(())
}

/// The flag is written first, so a failure leaves a half-converted template.
fn convert_vm(cluster: &mut Cluster, call: &Call) -> Outcome {
    let (at, only) = (call.at(), call.get("disk").map(str::to_owned));
    if let Some(key) = only.as_ref().filter(|key| !is_drive(key)) {
        return Err(Refusal::parameter("disk", format!("value '{key}' does not have a value in the enumeration")));
    }
    check_convertible(cluster, at, only.is_some())?;
    data(cluster.start_task(call.origin(), "qmtemplate", at.vmid, move |worker| async move {
        worker.lock(at).await?;
        let config = worker.with(|cluster| {
            check_convertible(cluster, at, only.is_some())?;
            let config = &mut cluster.edit(at)?.config;
            config.set("template", 1);
            Result::Ok(config.clone())
        })?;
        let chosen = |key: &str| only.as_deref().is_none_or(|only| only == key);
        let disks: Vec<_> = config.disks().filter(|(key, disk)| chosen(key) && disk.storage().is_some()).collect();
        for (key, mut disk) in disks {
            worker.work(0.8).await?;
            worker.with(|cluster| {
                disk.head = cluster.make_base(at.node, &disk.head)?;
                cluster.edit(at).map(|guest| guest.config.set(key, disk))
            })?;
        }
        Ok(())
    }))
}

/// The caller is not told the task's id. Every mount point must be able to become a base image, and the flag comes last.
fn convert_container(cluster: &mut Cluster, call: &Call) -> Outcome {
    let at = call.at();
    check_convertible(cluster, at, false)?;
    let mut config = cluster.guest(at)?.config.clone();
    cluster.start_task(call.origin(), "vztemplate", at.vmid, move |worker| async move {
        worker.lock(at).await?;
        worker.work(0.8).await?;
        worker.with(|cluster| {
            let mounts: Vec<_> = config.drives().map(|(key, mount)| (key.to_owned(), mount)).collect();
            if let Some((_, mount)) = mounts.iter().find(|(_, mount)| !cluster.has_feature(&mount.head, "template")) {
                refuse!("Template feature is not available for '{}'", mount.head);
            }
            for (key, mut mount) in mounts {
                mount.head = cluster.make_base(at.node, &mount.head)?;
                config.set(&key, mount);
            }
            config.set("template", 1);
            cluster.edit(at).map(|guest| guest.config = config)
        })
    });
    data(())
}
