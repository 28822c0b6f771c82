//! Which storages are other names for one pool or folder.

use std::net::IpAddr;

use crate::model::{Result, Text};
use crate::proxmox::client::{Client, Path};
use crate::proxmox::wire::{StorageDefinition, VolumeId};

/// The definitions of the storages that this login may see.
#[derive(Clone, Debug, Default)]
pub struct Aliases(pub Vec<StorageDefinition>);

impl Aliases {
    pub async fn read(client: &Client) -> Result<Self> {
        client.list(Path::new("storage")).await.map(Self)
    }

    fn definition(&self, storage: &str) -> Option<&StorageDefinition> {
        self.0.iter().find(|definition| definition.storage.raw() == storage)
    }

    pub fn knows(&self, storage: &str) -> bool {
        self.definition(storage).is_some()
    }

    /// True unless its definition leaves the node out.
    pub fn is_on(&self, storage: &str, node: &Text) -> bool {
        self.definition(storage).map(|it| it.nodes.items()).is_none_or(|nodes| nodes.is_empty() || nodes.contains(node))
    }

    /// Whether a volume on one is also a volume on the other.
    pub fn are_one(&self, storage: &str, other: &str) -> bool {
        let definitions = self.definition(storage).zip(self.definition(other));
        storage == other
            || definitions.is_some_and(|(one, other)| have_one_folder(one, other) || have_one_pool(one, other))
    }

    pub fn is_same_volume(&self, volume: &VolumeId, other: &VolumeId) -> bool {
        volume.name_on_storage() == other.name_on_storage() && self.are_one(volume.storage(), other.storage())
    }

    pub fn is_among(&self, volume: &VolumeId, others: &[VolumeId]) -> bool {
        others.iter().any(|other| self.is_same_volume(other, volume))
    }

    /// The storage itself, and each other name for it.
    pub fn names_of<'a>(&'a self, storage: &'a str) -> impl Iterator<Item = &'a str> {
        let others = self.0.iter().map(|definition| definition.storage.raw());
        std::iter::once(storage).chain(others.filter(move |other| *other != storage && self.are_one(storage, other)))
    }
}

fn tidy(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

/// A network share has a folder too, on which it is mounted.
fn have_one_folder(one: &StorageDefinition, other: &StorageDefinition) -> bool {
    one.path.filled().is_some() && tidy(one.path.raw()) == tidy(other.path.raw())
}

fn have_one_pool(one: &StorageDefinition, other: &StorageDefinition) -> bool {
    let hosts = |storage: &StorageDefinition| -> Vec<Text> {
        [&storage.server, &storage.portal, &storage.monhost, &storage.controller].map(|list| list.items()).concat()
    };
    let (hosts, others) = (hosts(one), hosts(other));
    // A Ceph storage without monitors is on the cluster's own Ceph, which another may name by its monitors.
    let shares_host = hosts.is_empty()
        || others.is_empty()
        || hosts.iter().any(|host| others.iter().any(|other| may_be_one_host(host.raw(), other.raw())));
    shares_host && pool_of(one).is_some() && pool_of(one) == pool_of(other)
}

/// The values that identify where on its server the storage keeps its volumes.
fn pool_of(storage: &StorageDefinition) -> Option<Vec<&str>> {
    let or_rbd = |pool| if str::is_empty(pool) { "rbd" } else { pool };
    let parts = match storage.kind.raw() {
        // The names of a group's logical volumes are unique, whichever thin pool holds them.
        "lvm" | "lvmthin" => vec!["lvm", storage.vgname.0.as_ref()?.raw()],
        kind @ ("zfspool" | "zfs") => vec![kind, storage.pool.0.as_ref()?.raw()],
        "rbd" => vec!["rbd", or_rbd(storage.pool.raw()), storage.namespace.raw()],
        "nfs" => vec!["nfs", storage.export.0.as_ref()?.raw()],
        "cifs" => vec!["cifs", storage.share.0.as_ref()?.raw(), storage.subdir.raw()],
        "cephfs" => vec!["cephfs", storage.fs_name.raw(), storage.subdir.raw()],
        "glusterfs" => vec!["glusterfs", storage.volume.0.as_ref()?.raw()],
        "iscsi" | "iscsidirect" => vec!["iscsi", storage.target.0.as_ref()?.raw()],
        "pbs" => vec!["pbs", storage.datastore.0.as_ref()?.raw(), storage.namespace.raw()],
        // LINSTOR's resources have one namespace, whichever resource group holds them.
        "drbd" => vec!["drbd"],
        _ => return None,
    };
    Some(parts.into_iter().flat_map(tidy).collect())
}

/// Names are resolved on the nodes and not here, so a name may stand for any address.
fn may_be_one_host(one: &str, other: &str) -> bool {
    let address = |host: &str| {
        host.trim_matches(['[', ']']).parse().ok().or_else(|| Some(host.parse::<std::net::SocketAddr>().ok()?.ip()))
    };
    let short_name = |host: &str| host.split(['.', ':']).next().unwrap_or_default().to_lowercase();
    match (address(one), address(other)) {
        (Some::<IpAddr>(one), Some(other)) => one == other,
        (None, None) => short_name(one) == short_name(other),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn are_one(mut one: Value, mut other: Value) -> bool {
        (one["storage"], other["storage"]) = (json!("a"), json!("b"));
        Aliases(serde_json::from_str(&json!([one, other]).to_string()).unwrap()).are_one("a", "b")
    }

    #[test]
    fn two_names_for_one_place_are_told_from_two_places() {
        let rbd = |pool, monitors: &str| json!({"type": "rbd", "pool": pool, "monhost": monitors});
        let nfs = |server, export| json!({"type": "nfs", "server": server, "export": export});
        let thin = |group, pool| json!({"type": "lvmthin", "vgname": group, "thinpool": pool});
        let folder = |path| json!({"type": "dir", "path": path});
        let mounted = json!({"type": "nfs", "server": "nas", "export": "/x", "path": "/mnt/pve/nas"});
        let pairs = [
            (folder("/srv/a"), folder("/srv//a/"), true),
            (folder("/srv/a"), folder("/srv/a/b"), false),
            (folder("/mnt/pve/nas"), mounted, true),
            (thin("pve", "data"), thin("pve", "data"), true),
            (thin("pve", "data"), thin("fast", "data"), false),
            (json!({"type": "rbd"}), rbd("rbd", "127.0.0.1"), true),
            (rbd("vms", "127.0.0.1:6789;127.0.0.2"), rbd("vms", "127.0.0.3 127.0.0.1"), true),
            (rbd("vms", "127.0.0.1"), rbd("vms", "127.0.0.2"), false),
            (rbd("vms", ""), rbd("cts", ""), false),
            (rbd("vms", ""), json!({"type": "rbd", "pool": "vms", "namespace": "lab"}), false),
            (rbd("tank", ""), json!({"type": "zfspool", "pool": "tank"}), false),
            (nfs("nas", "/pve"), nfs("NAS.example.org", "/pve/"), true),
            (nfs("nas", "/pve"), nfs("127.0.0.5", "/pve"), true),
            (nfs("nas1", "/pve"), nfs("nas2", "/pve"), false),
            (json!({"type": "lvm"}), json!({"type": "lvm"}), false),
        ];
        for (one, other, expected) in pairs {
            assert_eq!(are_one(one.clone(), other.clone()), expected, "{one} and {other}");
        }
    }
}
