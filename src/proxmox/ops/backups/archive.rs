//! What both kinds of restore know of a backup, check, and send.

use std::collections::BTreeMap;

use super::create::is_backed_up;
use crate::proxmox::cluster::backups;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::wire::{Backup, Str, backed_up_config, backed_up_notes};

pub struct Archive {
    pub backup: Backup,
    pub kind: GuestKind,
    pub config: GuestConfig,
    pub notes: String,
}

impl Archive {
    /// `None` once it has failed the plan.
    pub async fn read(client: &Client, node: &Text, volume: &VolumeId, plan: &mut Plan) -> Option<Self> {
        let read = async {
            let all = backups::on_storage(client, node, volume.storage(), None).await.map_err(|why| why.to_string())?;
            let backup = all.into_iter().find(|backup| backup.volume == *volume);
            let backup = backup.ok_or(format!("{node} has no such backup that this login may see"))?;
            let kind = backup.kind.ok_or("its name does not show whether it is a backup of a VM or of a container")?;
            let call = Path::node(node).then("vzdump/extractconfig").param("volume", volume.text().raw());
            let text = client.get::<Str>(call).await.map_err(|why| why.to_string())?;
            Ok::<_, String>(Self {
                backup,
                kind,
                config: backed_up_config(text.raw()),
                notes: backed_up_notes(text.raw()),
            })
        };
        let archive = read.await.map_err(|why| plan.fail(format!("cannot read {volume}: {why}"))).ok()?;
        archive.backup.flaw().into_iter().for_each(|flaw| plan.warn(format!("the backup may be damaged: {flaw}")));
        Some(archive)
    }

    pub fn is_vm(&self) -> bool {
        self.kind == GuestKind::Vm
    }

    pub fn name(&self) -> Option<&Text> {
        self.config.get(name_key(self.is_vm()))
    }

    /// Whether the backup holds the data of this slot.
    pub fn holds(&self, slot: &str) -> bool {
        holds(&self.config, slot)
    }

    /// Checks where the disks go, and gives the storage to name. A container's all go to one, which must be named.
    pub async fn check_storage(&self, site: TargetNode<'_>, chosen: Option<&str>, plan: &mut Plan) -> Option<String> {
        let of_root = self.config.drive("rootfs").and_then(|root| Some(root.volume()?.storage().to_owned()));
        let chosen = chosen.map(String::from).or(of_root);
        let mut sizes = BTreeMap::<String, u64>::new();
        let disks = self.config.data_drives();
        for disk in disks.filter(|disk| self.holds(&disk.slot)) {
            let storage = chosen.as_deref().or(disk.volume().map(VolumeId::storage)).unwrap_or("local");
            if !self.is_vm() && disk.volume().is_some_and(|volume| volume.storage() != storage) {
                plan.say(format!(
                    "{} goes to {}, since all of a container's disks go to one storage.",
                    disk.slot,
                    escaped(storage)
                ));
            }
            let total = sizes.entry(storage.into()).or_default();
            *total = total.saturating_add(disk.size.unwrap_or_default().0);
        }
        let content = target::disk_content(self.kind);
        for (storage, size) in sizes {
            target::check(site, &storage, content, Sizes { virtual_size: Some(Size(size)), data: None }, None, plan)
                .await;
        }
        chosen
    }

    /// What the server would refuse only once the task runs, or would leave the guest unable to start.
    pub async fn check_config(&self, site: TargetNode<'_>, plan: &mut Plan) {
        let disks = self.config.drives_of(DiskRole::Disk);
        let slots =
            |wanted: &dyn Fn(&Drive) -> bool| listed(disks.iter().filter(|disk| wanted(disk)).map(|disk| &disk.slot));
        let (left_out, paths) = (slots(&|disk| !self.holds(&disk.slot)), slots(&|disk| disk.volume().is_none()));
        if !left_out.is_empty() {
            plan.warn(format!("the backup has no data of {left_out}"));
        }
        if !self.is_vm() && !paths.is_empty() && site.survey.access.caller != crate::proxmox::client::ROOT {
            plan.fail(format!("only root@pam with a password may restore a bind mount ({paths})"));
        }
        let Ok(known) = site.cluster.client.bridge_names(site.node).await else {
            return plan.not_checked("its bridges");
        };
        for bridge in self.config.nics().into_iter().filter_map(|nic| nic.bridge).filter(|it| !known.contains(it)) {
            match site.survey.access.may_use_bridge(bridge.raw()) {
                true => plan
                    .warn(format!("{} has no bridge {bridge}, so it cannot start until its NIC is changed", site.node)),
                false => site.survey.require(plan, &format!("/sdn/zones/localnetwork/{}", bridge.raw()), "SDN.Use"),
            }
        }
    }

    pub fn write(&self, place: &GuestLocation, options: &[(&str, String)]) -> Write {
        let (node, volume) = (Path::node(&place.node), self.backup.volume.text().raw());
        let write = match self.is_vm() {
            true => Write::post(node.then("qemu")).param("archive", volume),
            false => Write::post(node.then("lxc")).param("ostemplate", volume).param("restore", 1),
        };
        write.param("vmid", place.vmid).params(options)
    }

    pub fn command(&self, place: &GuestLocation, options: &[(&str, String)]) -> ShellCommand {
        let command = match self.is_vm() {
            true => place.command("create").option("archive", &self.backup.volume),
            false => place.command("restore").arg(&self.backup.volume),
        };
        options.iter().fold(command, |command, (name, value)| command.option(name, value))
    }
}

fn holds(backed_up: &GuestConfig, slot: &str) -> bool {
    backed_up.drive(slot).zip(backed_up.get(slot)).is_some_and(|(drive, value)| is_backed_up(&drive, value.raw()))
}

/// Whether a config is that of a finished restore of a backup.
pub fn is_restored(backed_up: &GuestConfig, config: &GuestConfig) -> bool {
    let mut held = backed_up.drives_of(DiskRole::Disk).into_iter().filter(|disk| holds(backed_up, &disk.slot));
    config.lock().is_none() && held.all(|disk| config.drive(&disk.slot).is_some_and(|drive| drive.volume().is_some()))
}
