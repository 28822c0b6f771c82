//! Storages, with what each plugin can do and how it names volumes.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Cluster,
    config::list,
    unix_time,
    volume::{self, Volume},
};
use crate::sim::{
    Fault, Kind, StorageKind, VolumeSpec,
    refusal::{Refusal, Result},
};

pub struct Storage {
    pub id: String,
    pub kind: StorageKind,
    pub content: BTreeSet<String>,
    pub shared: bool,
    pub disabled: bool,
    /// Empty means all.
    pub nodes: Vec<usize>,
    pub capacity: u64,
    /// By node. Shared storage has only the first.
    pub places: BTreeMap<usize, Place>,
}

#[derive(Default)]
pub struct Place {
    pub volumes: BTreeMap<String, Volume>,
    /// Used bytes beyond those of the volumes.
    pub other: i64,
}

impl Storage {
    pub fn new(id: &str, kind: StorageKind, content: &str, capacity: u64) -> Self {
        Self {
            id: id.into(),
            kind,
            content: list(content).map(Into::into).collect(),
            shared: matches!(kind, StorageKind::Nfs | StorageKind::Rbd | StorageKind::Linstor),
            disabled: false,
            nodes: Vec::new(),
            capacity,
            places: BTreeMap::new(),
        }
    }

    pub fn plugin(&self) -> &'static str {
        match self.kind {
            StorageKind::Dir => "dir",
            StorageKind::Nfs => "nfs",
            StorageKind::Lvm => "lvm",
            StorageKind::LvmThin => "lvmthin",
            StorageKind::Zfs => "zfspool",
            StorageKind::Rbd => "rbd",
            StorageKind::Linstor => "drbd",
        }
    }

    pub fn holds_files(&self) -> bool {
        matches!(self.kind, StorageKind::Dir | StorageKind::Nfs)
    }

    pub fn has_base_images(&self) -> bool {
        !matches!(self.kind, StorageKind::Lvm | StorageKind::Linstor)
    }

    /// Whether a linked clone's id names its base, which then cannot be removed.
    pub fn shows_parents(&self) -> bool {
        self.kind != StorageKind::LvmThin
    }

    pub fn thin_pool(&self) -> &str {
        if self.id == "local-lvm" { "data" } else { &self.id }
    }

    pub fn content_list(&self) -> String {
        self.content.iter().map(String::as_str).collect::<Vec<_>>().join(",")
    }

    pub fn enabled_on(&self, node: usize) -> bool {
        !self.disabled && (self.nodes.is_empty() || self.nodes.contains(&node))
    }

    pub fn place(&self, node: usize) -> Option<&Place> {
        self.places.get(if self.shared { &0 } else { &node })
    }

    pub fn place_mut(&mut self, node: usize) -> &mut Place {
        self.places.entry(if self.shared { 0 } else { node }).or_default()
    }

    pub fn volumes(&self, node: usize) -> impl Iterator<Item = (&String, &Volume)> {
        self.place(node).into_iter().flat_map(|place| &place.volumes)
    }

    pub fn used(&self, node: usize) -> u64 {
        let volumes = self.volumes(node).fold(0, |sum: u64, (_, volume)| sum.saturating_add(volume.used));
        volumes.saturating_add_signed(self.place(node).map_or(0, |place| place.other)).min(self.capacity)
    }

    pub fn root(&self) -> String {
        match self.kind {
            StorageKind::Dir if self.id == "local" => "/var/lib/vz".into(),
            StorageKind::Dir => format!("/mnt/{}", self.id),
            StorageKind::Nfs => format!("/mnt/pve/{}", self.id),
            StorageKind::Lvm | StorageKind::LvmThin => "/dev/pve".into(),
            StorageKind::Zfs => "/dev/zvol/rpool/data".into(),
            StorageKind::Rbd => format!("rbd:{}", self.id),
            StorageKind::Linstor => "/dev/drbd/by-res".into(),
        }
    }

    pub fn path(&self, name: &str) -> String {
        let below = match volume::folder(name) {
            Some("iso") => format!("template/{name}"),
            Some("vztmpl") => format!("template/cache/{}", volume::file_name(name)),
            Some("backup") => format!("dump/{}", volume::file_name(name)),
            None if self.holds_files() => format!("images/{name}"),
            _ => name.into(),
        };
        format!("{}/{below}", self.root())
    }

    pub fn volid(&self, name: &str, volume: &Volume) -> String {
        match volume.parent.as_ref().filter(|_| self.shows_parents()) {
            Some(parent) => format!("{}:{parent}/{name}", self.id),
            None => format!("{}:{name}", self.id),
        }
    }

    /// Splits the part of a volume id after the storage into the base's name and the volume's own.
    fn split<'a>(&self, text: &'a str) -> Result<(Option<&'a str>, &'a str)> {
        let middle = text.match_indices('/').nth(usize::from(self.holds_files())).map(|(index, _)| index);
        let valid = match volume::folder(text) {
            Some("import") => [".qcow2", ".raw", ".vmdk", ".ova", ".ovf"].iter().any(|end| text.ends_with(end)),
            Some(_) => true,
            None => volume::owner(text).is_some() && (text.contains('/') || !self.holds_files()),
        };
        match middle {
            _ if !valid => {
                let plugin = if self.holds_files() { "directory" } else { self.plugin().trim_end_matches("thin") };
                refuse!("unable to parse {} volume name '{text}'", plugin.trim_end_matches("pool"))
            }
            Some(index) if volume::folder(text).is_none() => Ok((Some(&text[..index]), &text[index + 1..])),
            _ => Ok((None, text)),
        }
    }

    pub fn has_clones_of(&self, node: usize, name: &str) -> bool {
        self.shows_parents() && self.volumes(node).any(|(_, volume)| volume.parent.as_deref() == Some(name))
    }
}

impl Cluster {
    pub fn storage(&self, id: &str) -> Result<&Storage> {
        Ok(self.storages.get(id).ok_or_else(|| format!("storage '{id}' does not exist"))?)
    }

    pub fn storage_mut(&mut self, id: &str) -> Result<&mut Storage> {
        Ok(self.storages.get_mut(id).ok_or_else(|| format!("storage '{id}' does not exist"))?)
    }

    pub fn enabled_storage(&self, node: usize, id: &str) -> Result<&Storage> {
        match self.storage(id)? {
            storage if storage.disabled => refuse!("storage '{id}' is disabled"),
            storage if storage.enabled_on(node) => Ok(storage),
            _ => refuse!("storage '{id}' is not available on node '{}'", self.name(node)),
        }
    }

    pub fn active_storage(&self, node: usize, id: &str) -> Result<&Storage> {
        if self.faults.iter().any(|fault| matches!(fault, Fault::InactiveStorage(inactive) if inactive == id)) {
            refuse!("storage '{id}' is not online");
        }
        self.enabled_storage(node, id)
    }

    /// The storage, if it takes this kind of guest's disks.
    pub fn disk_storage(&self, node: usize, id: &str, kind: Kind) -> Result<&Storage> {
        let storage = self.enabled_storage(node, id)?;
        if storage.content.contains(kind.pick("images", "rootdir")) {
            return Ok(storage);
        }
        let what = kind.pick("vm images", "container directories");
        Err(Refusal::parameter("storage", format!("storage '{id}' does not support {what}")))
    }

    /// The storage and the volume's own name.
    pub fn resolve<'a>(&self, volid: &'a str) -> Result<(&Storage, &'a str)> {
        let (id, text) = volid.split_once(':').ok_or_else(|| format!("unable to parse volume ID '{volid}'"))?;
        let storage = self.storage(id)?;
        Ok((storage, storage.split(text)?.1))
    }

    pub fn volume(&self, node: usize, volid: &str) -> Option<&Volume> {
        let (storage, name) = self.resolve(volid).ok()?;
        storage.place(node)?.volumes.get(name)
    }

    pub fn existing_volume(&self, node: usize, volid: &str) -> Result<&Volume> {
        let (storage, name) = self.resolve(volid)?;
        self.active_storage(node, &storage.id)?;
        match (self.volume(node, volid), storage.kind) {
            (Some(volume), _) => Ok(volume),
            (None, StorageKind::Lvm | StorageKind::LvmThin) => refuse!("no such logical volume pve/{name}"),
            (None, StorageKind::Zfs) => refuse!("zfs error: cannot open 'rpool/data/{name}': dataset does not exist"),
            (None, StorageKind::Linstor) => refuse!("Resource definition '{name}' not found."),
            (None, _) => refuse!("volume '{volid}' does not exist"),
        }
    }

    fn shelf<'a>(&mut self, node: usize, volid: &'a str) -> Option<(&mut BTreeMap<String, Volume>, &'a str)> {
        let name = self.resolve(volid).ok()?.1;
        Some((&mut self.storages.get_mut(volid.split_once(':')?.0)?.place_mut(node).volumes, name))
    }

    pub fn volume_mut(&mut self, node: usize, volid: &str) -> Option<&mut Volume> {
        self.shelf(node, volid).and_then(|(volumes, name)| volumes.get_mut(name))
    }

    pub fn free(&mut self, node: usize, volid: &str) -> Option<Volume> {
        self.shelf(node, volid).and_then(|(volumes, name)| volumes.remove(name))
    }

    /// Frees a volume in a task, which only remarks on one that is already gone.
    pub fn free_and_log(&mut self, pid: u32, node: usize, volid: &str) {
        if self.free(node, volid).is_none()
            && let Ok((storage, name)) = self.resolve(volid)
        {
            self.log(pid, format!("disk image '{}' does not exist", storage.path(name)));
        }
    }

    /// The used and total bytes of the node's root filesystem, where `local` lies.
    pub fn root_filesystem(&self, node: usize) -> (u64, u64) {
        self.storage("local").map_or((0, 0), |local| (local.used(node), local.capacity))
    }

    /// Puts a volume under this name, and returns its id.
    pub fn store(&mut self, node: usize, storage: &str, name: &str, volume: Volume) -> Result<String> {
        let storage = self.storage_mut(storage)?;
        let volid = storage.volid(name, &volume);
        storage.place_mut(node).volumes.insert(name.into(), volume);
        Ok(volid)
    }

    pub fn add_volume(&mut self, spec: VolumeSpec) -> Result {
        let (id, text) = spec.volid.split_once(':').unwrap_or_default();
        let (parent, name) = self.storage(id)?.split(text)?;
        let volume = Volume {
            size: spec.virtual_size,
            used: spec.size,
            format: spec.format,
            parent: parent.map(Into::into),
            created: unix_time() - spec.age.as_secs() as i64,
            system: spec.system,
            content: None,
            archive: None,
            installs_agent: volume::folder(name) == Some("snippets") && spec.system.is_some_and(|inner| inner.agent),
        };
        self.store(self.node(&spec.node)?, id, name, volume).map(drop)
    }

    pub fn fill_storage(&mut self, node: usize, id: &str, fraction: f64) -> Result {
        let storage = self.storage_mut(id)?;
        let wanted = (storage.capacity as f64 * fraction) as i64;
        let place = storage.place_mut(node);
        place.other = wanted - place.volumes.values().map(|volume| volume.used as i64).sum::<i64>();
        if fraction >= 1.0 {
            let shared = storage.shared;
            let guests = self.guests.values().map(|guest| guest.at).filter(|at| shared || at.node == node);
            guests.collect::<Vec<_>>().into_iter().try_for_each(|at| self.freeze_if_full(at))?;
        }
        Ok(())
    }
}
