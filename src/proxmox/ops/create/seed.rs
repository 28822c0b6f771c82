//! A NoCloud seed. The API cannot upload snippets, so settings that Proxmox's own cloud-init drive cannot express go on
//! an ISO that we build.

use std::io::Write as _;

use super::cleanup::Cleanup;
use super::creation::Creation;
use super::defaults::holds;
use super::hardware::Devices;
use super::identity::Identity;
use super::settings::Settings;
use crate::model::{CloudInit, Os, Storage};
use crate::provision::SeedContents;
use crate::provision::fetch::scratch_file;
use crate::proxmox::client::Content;
use crate::proxmox::images::{Staged, Transfer};
use crate::proxmox::ops::prelude::*;

pub struct Seed {
    pub volume: VolumeId,
    installs_agent: bool,
}

impl Seed {
    /// Or why there can be none.
    pub fn plan(creation: &Creation<'_>, installs_agent: bool, has_agent: bool) -> Result<Self, String> {
        let (spec, node, access) = (&creation.spec, &creation.guest.planned.node, &creation.survey.access);
        let may_exec = ["VM.GuestAgent.Unrestricted", "VM.Monitor"]
            .iter()
            .any(|privilege| access.may_on_new(creation.guest.planned.vmid, creation.guest.pool.as_deref(), privilege));
        let obstacles = [
            (spec.os == Some(Os::Windows), "a cloud-init seed works only for Linux"),
            (spec.cloud_init.snippet.is_some(), "the spec has a snippet, which must do that itself"),
            (!spec.starts() && !spec.is_template(), "that needs a first boot, but the guest is not started"),
            (spec.is_template() && !has_agent, "a template is cleaned through its agent"),
            (spec.is_template() && !may_exec, "cleaning a template needs VM.GuestAgent.Unrestricted (VM.Monitor on 8)"),
        ];
        if let Some((_, why)) = obstacles.iter().find(|(applies, _)| *applies) {
            return Err((*why).into());
        }
        let is_allowed = |storage: &&Storage| {
            let path = format!("/storage/{}", storage.name.raw());
            access.may(&path, "Datastore.AllocateTemplate") && access.may(&path, "Datastore.Allocate")
        };
        let stores =
            creation.survey.resources.storage_on(node).filter(|storage| holds(storage, "iso")).filter(is_allowed);
        // It holds secrets, so the fewer nodes see it, the better.
        let storage = stores.min_by_key(|storage| storage.shared).map(|storage| storage.name.raw());
        let volume = storage.and_then(|name| VolumeId::parse(&format!("{name}:iso/seed-{}.iso", creation.guest.mark)));
        let nowhere = format!(
            "{node} has no storage for ISOs with Datastore.AllocateTemplate and Datastore.Allocate for this login"
        );
        Ok(Self { volume: volume.ok_or(nowhere)?, installs_agent })
    }

    /// An empty slot means that this is still to do: afterwards it holds the seed, no disc, or Proxmox's own drive.
    pub fn insert(&self, creation: &Creation<'_>, plan: &mut Plan) {
        if self.installs_agent {
            plan.say("The agent is installed at the first boot, from the guest's own package mirrors.");
        }
        let (slot, identity) = (Devices::of(&creation.spec).cloud_init, creation.identity.clone().or_dhcp());
        let identity = match creation.spec.is_template() {
            // Its logins are for its clones, and reach them through Proxmox's drive.
            true => Identity { keys: Vec::new(), cloud: CloudInit { user: None, ..identity.cloud }, ..identity },
            false => identity,
        };
        let contents = SeedContents {
            identity,
            instance: creation.guest.mark.clone(),
            installs_agent: self.installs_agent,
            is_ejected: true,
        };
        let (client, volume) = (creation.client.clone(), self.volume.clone());
        let about = StepAbout::new(format!("Build its cloud-init seed, and upload it to {volume}"));
        plan.step(DeferredStep::new(creation.client, &creation.guest, about, move |place, config| {
            if config.get(slot).is_some() {
                return Ok(None);
            }
            let mac = config.nics().into_iter().find_map(|nic| nic.mac).unwrap_or_default();
            let file = contents.iso(mac.raw()).and_then(|iso| {
                let mut file = scratch_file()?;
                file.write_all(&iso).map(|()| file)
            });
            let file = file.map_err(|why| Error::failed(format!("cannot build the seed: {why}")))?;
            let transfer = Transfer::Upload(Content::Open(file.into()));
            let seed = Staged {
                node: place.node.clone(),
                volume: volume.clone(),
                transfer,
                checksum: None,
                marked: true,
                resends: true,
            };
            Ok(Some(seed.put(&client)))
        }));
        let client = creation.client.clone();
        let inserted = Settings::default().with(slot, format!("{},media=cdrom", self.volume));
        let about = inserted.about(creation, "Insert the seed");
        plan.step(DeferredStep::new(creation.client, &creation.guest, about, move |place, config| {
            Ok(inserted.apply(&client, place, config).filter(|_| config.get(slot).is_none()))
        }));
    }

    pub fn eject(&self, creation: &Creation<'_>, plan: &mut Plan) {
        let empty = Settings::default().with(Devices::of(&creation.spec).cloud_init, "none,media=cdrom");
        plan.step(empty.step(creation, "Eject the seed, which holds secrets and blocks migration"));
        plan.step(Cleanup::seed(creation, &self.volume));
    }
}
