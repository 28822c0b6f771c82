//! Whether a template's disks are the base images that linked clones need.

use crate::model::{DiskRole, Text};
use crate::proxmox::wire::{Drive, GuestConfig, Resources, StorageType, VolumeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    Done,
    /// Its storage has base images, and it is not one.
    Due,
    /// Its storage has no base images, so it keeps its name and allows only full clones.
    Impossible,
    /// Its storage is hidden, or of a plugin that we do not know.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateDisk {
    pub slot: String,
    pub volume: VolumeId,
    pub storage_type: Option<Text>,
    pub conversion: Conversion,
}

impl TemplateDisk {
    /// `local-zfs (zfspool)`
    pub fn storage(&self) -> String {
        format!("{} ({})", Text::from(self.volume.storage()), StorageType(self.storage_type.as_ref()))
    }

    /// `vm-9001-disk-0 to base-9001-disk-0`
    pub fn renaming(&self) -> String {
        let name = Text::from(self.volume.file_name()).to_string();
        let base = if name.starts_with("subvol-") {
            name.replacen("subvol-", "basevol-", 1)
        } else {
            name.replacen("vm-", "base-", 1)
        };
        format!("{name} to {base}")
    }
}

/// The disks that decide whether a linked clone works. CD, cloud-init and TPM drives are always copied.
pub fn template_disks(config: &GuestConfig, resources: &Resources) -> Vec<TemplateDisk> {
    let counts = |drive: &Drive| matches!(drive.role, DiskRole::Disk | DiskRole::Firmware) && drive.bus() != "tpmstate";
    let disk = |drive: Drive| {
        let volume = drive.volume()?.clone();
        let storage_type = resources.storage_type(volume.storage()).cloned();
        let conversion = match StorageType(storage_type.as_ref()).has_base_images() {
            _ if volume.is_base_image() => Conversion::Done,
            Some(true) => Conversion::Due,
            Some(false) => Conversion::Impossible,
            None => Conversion::Unknown,
        };
        Some(TemplateDisk { slot: drive.slot, volume, storage_type, conversion })
    };
    config.drives().into_iter().filter(counts).filter_map(disk).collect()
}
