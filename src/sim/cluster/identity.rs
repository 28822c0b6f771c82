//! What tells a guest from the next one with its VMID.

use super::config::Config;
use super::volume::{self, Volume};
use super::{Cluster, unix_time};
use crate::sim::refusal::Result;
use crate::sim::{Kind, TaskSpec};

impl Cluster {
    /// Gives a new VM its creation time, and the UUIDs that its maker did not choose.
    pub fn identify_new_vm(&mut self, config: &mut Config) {
        let qemu = if self.is_v9() { "10.1.2" } else { "9.2.0" };
        config.set("meta", format!("creation-qemu={qemu},ctime={}", unix_time()));
        if config.get("smbios1").is_none() {
            self.renew_uuid(config);
        }
        if matches!(config.get("vmgenid"), None | Some("1")) {
            config.set("vmgenid", self.uuid());
        }
    }

    pub fn renew_uuid(&mut self, config: &mut Config) {
        let mut smbios = config.properties("smbios1").unwrap_or_default();
        smbios.set("uuid", self.uuid());
        config.set("smbios1", smbios.to_string().trim_start_matches(','));
    }

    /// A VM without a generation id, or with it turned off, stays so.
    pub fn renew_generation(&mut self, config: &mut Config) {
        if config.get("vmgenid").is_some_and(|id| id != "0") {
            config.set("vmgenid", self.uuid());
        }
    }

    /// As if someone had destroyed the guest just now, and had built another in the same way.
    pub fn replace_guest(&mut self, vmid: u32) -> Result {
        let at = self.locate(vmid)?;
        for (_, drive) in self.guest(at)?.all_volumes() {
            if volume::owner(&drive.head) == Some(vmid)
                && let Some(volume) = self.volume_mut(at.node, &drive.head)
            {
                (volume.created, volume.revision) = (unix_time(), Volume::next_revision());
            }
        }
        let mut fresh = Config::default();
        if at.kind == Kind::Vm {
            self.identify_new_vm(&mut fresh);
        }
        let guest = self.guest_mut(at)?;
        guest.created = unix_time();
        guest.config.0.extend(fresh.0.clone());
        for snapshot in &mut guest.snapshots {
            snapshot.time = unix_time();
            snapshot.config.0.extend(fresh.0.clone());
        }
        let mut verbs = vec!["destroy", "create"];
        if let Some(run) = guest.run {
            verbs = vec!["stop", "destroy", "create", "start"];
            self.power_on(at, 0.0)?;
            self.guest_mut(at)?.set_run_state(run.state);
        }
        for verb in verbs {
            let task = TaskSpec::ended(&at.task(verb), vmid, "OK").on(self.name(at.node));
            self.add_task(task.ago(std::time::Duration::ZERO))?;
        }
        Ok(())
    }
}
