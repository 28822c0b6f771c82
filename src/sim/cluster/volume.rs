//! Volumes, and what their names say.

use std::sync::atomic::{AtomicU64, Ordering};

use super::unix_time;
use crate::sim::Inner;

#[derive(Clone, Default)]
pub struct Volume {
    /// The size that a guest sees.
    pub size: u64,
    pub used: u64,
    /// What the data really is.
    pub format: String,
    /// The name of the base volume.
    pub parent: Option<String>,
    pub created: i64,
    /// Stands for its data: a volume that is made anew or rolled back gets another.
    pub revision: u64,
    pub system: Option<Inner>,
    /// A cloud-init seed or snippet that asks for the guest agent.
    pub installs_agent: bool,
    /// The bytes of a small file that really arrived, for checksums.
    pub content: Option<bytes::Bytes>,
    pub archive: Option<std::sync::Arc<Archive>>,
}

/// What a backup holds.
pub struct Archive {
    pub config: super::config::Config,
    /// By slot.
    pub disks: std::collections::BTreeMap<String, Volume>,
    pub notes: Option<String>,
    pub protected: bool,
}

impl Volume {
    pub fn next_revision() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }

    pub fn blank(format: &str, size: u64) -> Self {
        let (format, created) = (format.into(), unix_time());
        Self { size, used: size.min(4096), format, created, revision: Self::next_revision(), ..Self::default() }
    }
}

pub fn file_name(name: &str) -> &str {
    name.rsplit(['/', ':']).next().unwrap_or(name)
}

pub fn is_base(name: &str) -> bool {
    file_name(name).starts_with("base")
}

/// The content type of a file that is no guest disk.
pub fn folder(name: &str) -> Option<&str> {
    let (folder, _) = name.split_once('/')?;
    ["iso", "vztmpl", "import", "backup", "snippets"].contains(&folder).then_some(folder)
}

/// Only the name says whose a disk is. It makes no difference which configs name it.
pub fn is_disk_of(name: &str, vmid: u32) -> bool {
    let name = name.split_once(':').map_or(name, |(_, name)| name);
    !name.starts_with('/') && folder(name).is_none() && owner(name) == Some(vmid)
}

/// The guest that a disk or a backup belongs to.
pub fn owner(name: &str) -> Option<u32> {
    let file = file_name(name);
    match folder(name) {
        Some("backup") => file.split('-').nth(2)?.parse().ok(),
        Some(_) => None,
        None if file.starts_with("pm-") => file.split_once('_')?.1.parse().ok(),
        None => file.split('-').nth(1)?.parse().ok(),
    }
}
