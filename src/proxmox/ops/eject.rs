use std::sync::Arc;

use async_trait::async_trait;

use super::{Op, editable_vm};
use crate::model::{DiskRole, Field, FieldKind, Group, Operation, Presence, Request, Result, Subject, Takes, escaped};
use crate::plan::Plan;
use crate::proxmox::access::Access;
use crate::proxmox::cluster::Cluster;
use crate::proxmox::inspect::{Needs, inspect_for_edit};
use crate::proxmox::steps::SetConfig;
use crate::proxmox::wire::{DriveSource, Properties};

pub const DRIVE: Field =
    Field::new("drive", FieldKind::List, Presence::Rare, "The drives to empty, such as ide2 [default: every CD drive]");

pub const EJECT: Operation = Operation {
    id: "eject",
    title: "Eject CD",
    about: "Empty VMs' CD drives; the ISOs and cloud-init drives are left alone",
    group: Group::Disks,
    takes: Takes::Guests,
    fields: &[DRIVE],
    urgent: false,
};

pub struct Eject;

#[async_trait]
impl Op for Eject {
    fn info(&self) -> &'static Operation {
        &EJECT
    }

    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        editable_vm(subject, access, "VM.Config.CDROM")
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let needs = Needs { verb: "Eject the CD of", privileges: &["VM.Config.CDROM"], quorum: true };
        let (mut plan, seen) = inspect_for_edit(cluster, request, needs).await?;
        let Some((seen, next)) = seen else { return Ok(plan) };
        let mut drives = next.drives_of(DiskRole::Cdrom);
        if let Some(named) = request.text(&DRIVE).map(str::to_lowercase) {
            let named: Vec<&str> = named.split(',').map(str::trim).collect();
            for slot in named.iter().filter(|slot| drives.iter().all(|drive| drive.slot != **slot)) {
                plan.fail(format!("{} is not a CD drive", escaped(slot)));
            }
            drives.retain(|drive| named.contains(&drive.slot.as_str()));
        }
        drives.retain(|drive| drive.source != DriveSource::Empty);
        if drives.is_empty() {
            plan.say("There is nothing to eject.");
        }
        for drive in drives {
            let emptied = Properties(next.get(&drive.slot).map_or("", |value| value.raw()))
                .with_main("none", &["file", "volume", "size"]);
            let title = format!("Eject {} from {}", drive.to_disk().volume.unwrap_or_default(), drive.slot);
            plan.step(SetConfig::new(&cluster.client, &seen, &next, title, &drive.slot, emptied));
        }
        Ok(plan)
    }
}
