//! Restoring a backup, as a new guest or over an old one.

use super::{
    call::Call,
    config_keys,
    content::check_volume_access,
    create::{check_allocation, identify, undo},
    route::{Outcome, data},
};
use crate::sim::{
    Kind,
    cluster::{
        Cluster,
        config::{Config, Properties, is_unused},
        disks::Target,
        guest::{At, Guest},
        volume::{self, Archive, named_format},
        worker::Worker,
    },
    refusal::Result,
};

pub fn restore(cluster: &mut Cluster, call: &Call) -> Outcome {
    let at = call.at();
    let (context, volid) =
        (format!("unable to restore {at} - "), call.text(at.kind.pick("archive", "ostemplate")).to_owned());
    cluster.need_quorum(at.node)?;
    let overwrites = call.flag("force") && cluster.guest(at).is_ok();
    if !overwrites || !cluster.may_on_guest(&call.who, at.vmid, "VM.Backup") {
        check_allocation(cluster, call, at.vmid)?;
    }
    check_volume_access(cluster, call, &volid)?;
    let overrides = config_keys::settings(cluster, call, call.get("pool"))?;
    match cluster.guests.get(&at.vmid) {
        Some(old) if overwrites => old.check_lock(false).map_err(|refusal| refusal.after(&context))?,
        Some(other) => refuse!("{context}{} already exists on node '{}'", other.at, cluster.name(other.at.node)),
        None => cluster.insert_guest(Guest::new(at)),
    }
    cluster.edit(at)?.config.set("lock", "create");
    let request = call.clone();
    data(cluster.start_task(call.origin(), &at.task("restore"), at.vmid, move |worker| async move {
        worker.lock(at).await?;
        let mut made = Vec::new();
        let result = unpack(&worker, &request, &volid, overrides, &mut made).await;
        worker.with(|cluster| {
            if result.is_err() && !overwrites {
                undo(cluster, at, &made);
            } else if result.is_err() {
                made.iter().for_each(|volid| drop(cluster.free(at.node, volid)));
                cluster.edit(at)?.config.remove("lock");
            }
            result.map_err(|refusal| refusal.after(&context))
        })
    }))
}

/// Frees what the restore replaces, and gives the volumes that stay. A container keeps none.
fn clear(cluster: &mut Cluster, at: At, archive: &Archive) -> Result<Vec<String>> {
    let guest = cluster.edit(at)?;
    if guest.config.flag("protection") {
        refuse!("protection mode enabled");
    } else if guest.run.is_some() {
        refuse!("{}", at.kind.pick("vm is running", "can't overwrite running container"));
    }
    let states: Vec<_> =
        guest.snapshots.drain(..).filter_map(|mut snapshot| snapshot.config.remove("vmstate")).collect();
    let (old, mut kept) = (guest.config.clone(), Vec::new());
    states.iter().for_each(|volid| drop(cluster.free(at.node, volid)));
    for (key, drive) in old.volumes().filter(|(_, drive)| volume::owner(&drive.head) == Some(at.vmid)) {
        if at.kind == Kind::Container || archive.disks.contains_key(key) || drive.is_cloud_init() {
            cluster.free(at.node, &drive.head);
        } else {
            kept.push(drive.head);
        }
    }
    Ok(kept)
}

async fn unpack(worker: &Worker, call: &Call, volid: &str, overrides: Config, made: &mut Vec<String>) -> Result {
    let at = call.at();
    let storage_for = |drive: &Properties| {
        call.get("storage").or(drive.storage().filter(|_| at.kind == Kind::Vm)).unwrap_or("local").to_owned()
    };
    let (mut config, kept) = worker.with(|cluster| {
        let archive =
            cluster.existing_volume(at.node, volid)?.archive.clone().ok_or("file is not a valid archive".to_owned())?;
        config_keys::check_bridges(cluster, call, &archive.config)?;
        // A container's mount points that were left out come back empty.
        let is_made = |(key, drive): &(&str, Properties)| {
            archive.disks.contains_key(*key) || drive.is_cloud_init() || at.kind == Kind::Container
        };
        let drives: Vec<_> = archive.config.volumes().filter(|(key, _)| !is_unused(key)).filter(is_made).collect();
        for (_, drive) in &drives {
            cluster.require(&call.who, &format!("/storage/{}", storage_for(drive)), "Datastore.AllocateSpace")?;
            cluster.disk_storage(at.node, &storage_for(drive), at.kind)?;
        }
        let (kept, mut config) = (clear(cluster, at, &archive)?, archive.config.clone());
        for (key, mut drive) in drives {
            let (storage, held) = (storage_for(&drive), archive.disks.get(key));
            let to = Target {
                owner: at,
                storage: &storage,
                format: Some(named_format(&drive.head)).filter(|it| *it != "subvol"),
            };
            drive.head = match drive.is_cloud_init() {
                true => cluster.allocate_cloud_init(worker.pid, to)?,
                false => {
                    cluster.allocate(worker.pid, to, None, held.map(|disk| disk.size).or(drive.size()).unwrap_or(0))?
                }
            };
            made.push(drive.head.clone());
            if let Some((volume, held)) = cluster.volume_mut(at.node, &drive.head).zip(held) {
                (volume.used, volume.system) = (held.used, held.system);
            }
            config.set(key, drive);
        }
        Result::Ok((config, kept))
    })?;
    for tenth in 1..=10 {
        worker.work(0.6).await?;
        if at.kind == Kind::Vm {
            worker.log(format!("progress {}% (read {} bytes, duration {tenth} sec)", tenth * 10, tenth << 24));
        }
    }
    worker.with(|cluster| {
        if call.flag("unique") {
            let nics: Vec<String> = config.nics().map(|(key, _)| key.into()).collect();
            for key in nics {
                let renewed = config_keys::with_mac(cluster, at.kind, config.get(&key).unwrap_or_default(), true);
                config.set(&key, renewed);
            }
            if at.kind == Kind::Vm {
                identify(cluster, &mut config, true);
            }
        }
        if config.flag("template") {
            let disks: Vec<_> = config.disks().map(|(key, disk)| (key.to_owned(), disk)).collect();
            for (key, mut disk) in disks {
                disk.head = cluster.make_base(at.node, &disk.head)?;
                config.set(&key, disk);
            }
        }
        config.0.extend(overrides.0);
        kept.iter().for_each(|volid| config.add_unused(volid));
        let guest = cluster.edit(at)?;
        (guest.config, guest.pending) = (config, Default::default());
        Ok(())
    })
}
