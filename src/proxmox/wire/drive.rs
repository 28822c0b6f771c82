use super::VolumeId;
use super::properties::Properties;
use crate::model::{Disk, DiskRole, Size, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DriveSource {
    Volume(VolumeId),
    /// A device, a file or a bind mount, on no storage of Proxmox's.
    Host(Text),
    Empty,
}

/// A disk, CD drive or mount point in a guest's config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drive {
    pub slot: String,
    pub source: DriveSource,
    pub role: DiskRole,
    /// Only a label: the volume may have another size.
    pub size: Option<Size>,
}

/// `scsi10` as `("scsi", 10)`.
pub fn numbered(key: &str) -> Option<(&str, u32)> {
    let name = key.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((name, key[name.len()..].parse().ok()?))
}

impl Drive {
    /// `None` when the key is not that of a drive.
    pub fn parse(key: &str, value: &str) -> Option<Self> {
        let properties = Properties(value);
        let role = match numbered(key).map_or(key, |(bus, _)| bus) {
            "unused" => DiskRole::Unused,
            "efidisk" | "tpmstate" => DiskRole::Firmware,
            "ide" | "sata" | "scsi" | "virtio" | "mp" | "rootfs" => DiskRole::Disk,
            _ => return None,
        };
        let source = match properties.main(&["file", "volume"]) {
            None | Some("none") => DriveSource::Empty,
            Some(text) => VolumeId::parse(text).map_or_else(|| DriveSource::Host(text.into()), DriveSource::Volume),
        };
        let role = match &source {
            DriveSource::Volume(volume) if volume.is_cloud_init() && role == DiskRole::Disk => DiskRole::CloudInit,
            DriveSource::Host(name) if *name == "cdrom" => DiskRole::Cdrom,
            _ if properties.get("media") == Some("cdrom") => DiskRole::Cdrom,
            _ => role,
        };
        Some(Self { slot: key.into(), source, role, size: properties.get("size").and_then(Size::with_optional_unit) })
    }

    pub fn volume(&self) -> Option<&VolumeId> {
        if let DriveSource::Volume(volume) = &self.source { Some(volume) } else { None }
    }

    /// `scsi` for `scsi0`.
    pub fn bus(&self) -> &str {
        numbered(&self.slot).map_or(&self.slot, |(bus, _)| bus)
    }

    pub fn to_disk(&self) -> Disk {
        let volume = match &self.source {
            DriveSource::Volume(volume) => Some(volume.text().clone()),
            DriveSource::Host(path) => Some(path.clone()),
            DriveSource::Empty => None,
        };
        Disk { slot: self.slot.as_str().into(), role: self.role, volume, size: self.size }
    }
}
