//! Storages that share a folder or a pool, and one for containers only.

use pvedeck::sim::{Backing, GIB, GuestSpec, StorageKind, Version, VolumeSpec};
use serde_json::{Value, json};

use crate::api::Api;

async fn listed(api: &Api, storage: &str) -> Vec<String> {
    let rows = api.get(&format!("/nodes/pve1/storage/{storage}/content")).await;
    rows.as_array().unwrap().iter().map(|row| row["volid"].as_str().unwrap().into()).collect()
}

async fn definition(api: &Api, id: &str) -> Value {
    api.get("/storage").await.as_array().unwrap().iter().find(|row| row["storage"] == id).cloned().unwrap_or_default()
}

#[tokio::test]
async fn two_ids_on_one_backing_show_and_delete_the_same_volumes() {
    use StorageKind::{Dir, Lvm, LvmThin, Nfs, Rbd, Zfs};
    let fields: [(_, &[_]); 6] = [
        (Dir, &["path"]),
        (Nfs, &["server", "export"]),
        (Lvm, &["vgname"]),
        (LvmThin, &["vgname", "thinpool"]),
        (Zfs, &["pool"]),
        (Rbd, &["pool"]),
    ];
    for (kind, fields) in fields {
        let api = Api::lab(Version::V9);
        for id in ["one", "other"] {
            api.sim.add_storage(id, kind, "images", false, &[]);
        }
        api.sim.add_alias("twin", "one");
        let backing = async |id| {
            let row = definition(&api, id).await;
            fields.iter().map(|field| row[*field].as_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(backing("one").await, backing("twin").await);
        assert_ne!(backing("one").await, backing("other").await);

        let name = if matches!(kind, Dir | Nfs) { "150/vm-150-disk-0.raw" } else { "vm-150-disk-0" };
        api.sim.add_guest(GuestSpec::vm(150, &format!("scsi0: one:{name},size=1G")).running());
        assert_eq!(listed(&api, "twin").await, [format!("twin:{name}")]);
        assert!(listed(&api, "other").await.is_empty());
        assert_eq!(api.task("DELETE", &format!("/nodes/pve1/storage/twin/content/{name}"), &[]).await, "OK");
        assert!(listed(&api, "one").await.is_empty(), "{kind:?}");
    }
}

#[tokio::test]
async fn a_namespace_or_another_ceph_cluster_is_another_backing() {
    let api = Api::lab(Version::V9);
    let ceph = |monitors: Option<&str>, namespace: Option<&str>| Backing::Ceph {
        monitors: monitors.map(Into::into),
        pool: "vms".into(),
        namespace: namespace.map(Into::into),
    };
    api.sim.add_storage_on("own", ceph(None, None), "images");
    api.sim.add_storage_on("tenant", ceph(None, Some("blue")), "images");
    api.sim.add_storage_on("remote", ceph(Some("127.0.3.1"), None), "images");
    api.sim.add_volume(VolumeSpec::new("own:vm-150-disk-0", GIB));
    assert!(listed(&api, "tenant").await.is_empty() && listed(&api, "remote").await.is_empty());
    assert_eq!(definition(&api, "tenant").await["namespace"], "blue");
    assert_eq!(definition(&api, "remote").await["monhost"], "127.0.3.1");
    assert_eq!(definition(&api, "own").await["shared"], 1);
}

#[tokio::test]
async fn an_alias_comes_and_goes_through_the_api_and_is_hidden_without_a_right_on_it() {
    let mut api = Api::lab(Version::V9);
    let alias = [("storage", "twin"), ("type", "lvmthin"), ("vgname", "pve"), ("thinpool", "data"), ("nodes", "pve1")];
    assert_eq!(api.post("/storage", &alias).await.data(), json!({"storage": "twin", "type": "lvmthin"}));
    assert!(api.post("/storage", &alias).await.reason.ends_with("storage ID 'twin' already defined"));
    assert!(listed(&api, "twin").await.contains(&"twin:vm-101-disk-0".into()));
    assert_eq!(definition(&api, "twin").await["nodes"], "pve1");

    api.use_token(&api.sim.add_token("narrow", &[("/storage/local-lvm", "PVEDatastoreUser")]));
    assert_eq!(api.get("/storage").await.as_array().unwrap().len(), 1);
    assert_eq!(api.call("DELETE", "/storage/twin", &[]).await.status, 403);

    api.use_token(&api.sim.admin_token());
    api.call("DELETE", "/storage/twin", &[]).await.data();
    assert_eq!(definition(&api, "twin").await, Value::Null);
    assert!(listed(&api, "local-lvm").await.contains(&"local-lvm:vm-101-disk-0".into()));
}

#[tokio::test]
async fn a_storage_for_containers_hides_a_volume_until_a_container_has_its_vmid() {
    const OLD: &str = "roots:subvol-124-disk-0";
    let api = Api::lab(Version::V9);
    api.sim.add_storage("roots", StorageKind::Zfs, "rootdir", false, &[]);
    api.sim.add_volume(VolumeSpec::new(OLD, GIB));
    assert!(listed(&api, "roots").await.is_empty());

    api.sim.add_guest(GuestSpec::vm(124, "name: not-a-container"));
    assert!(listed(&api, "roots").await.is_empty());
    let sweep = [("destroy-unreferenced-disks", "1")];
    assert_eq!(api.task("DELETE", "/nodes/pve1/qemu/124", &sweep).await, "OK");

    let create = [("vmid", "124"), ("ostemplate", pvedeck::sim::CONTAINER_TEMPLATE), ("rootfs", "roots:4")];
    assert_eq!(api.task("POST", "/nodes/pve1/lxc", &create).await, "OK");
    assert_eq!(listed(&api, "roots").await, [OLD, "roots:subvol-124-disk-1"]);
    assert_eq!(api.task("DELETE", "/nodes/pve1/lxc/124", &sweep).await, "OK");
    assert_eq!(api.sim.volume_revision("pve1", OLD), None);
}
