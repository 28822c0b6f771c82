//! What tells a guest from its successor, and a cluster from another.

use std::time::Duration;

use pvedeck::sim::{self, Version};
use serde_json::Value;

use crate::api::Api;

const VMS: &str = "/nodes/pve1/qemu";

fn marks(api: &Api, vmid: u32) -> [String; 3] {
    let config = api.sim.guest(vmid).unwrap().config;
    ["smbios1", "vmgenid", "meta"].map(|key| config[key].clone())
}

/// Whether the UUID, the generation id and the creation time differ from `old`.
fn renewed(api: &Api, vmid: u32, old: &[String; 3]) -> [bool; 3] {
    let new = marks(api, vmid);
    [0, 1, 2].map(|index| new[index] != old[index])
}

async fn task_types(api: &Api, query: &str) -> Vec<Value> {
    let rows = api.get(&format!("/nodes/pve1/tasks?source=all&{query}")).await;
    rows.as_array().unwrap().iter().map(|row| row["type"].clone()).collect()
}

#[tokio::test]
async fn clone_restore_and_rollback_each_renew_their_own_part() {
    let api = Api::lab(Version::V9);
    assert_eq!(api.task("POST", VMS, &[("vmid", "150"), ("scsi0", "local-lvm:1")]).await, "OK");
    assert!(marks(&api, 150)[2].contains(",ctime="));
    api.sim.set_config(150, "meta", "creation-qemu=9.2.0,ctime=1700000000");
    let first = marks(&api, 150);

    assert_eq!(api.task("POST", &format!("{VMS}/150/clone"), &[("newid", "151")]).await, "OK");
    assert_eq!(renewed(&api, 151, &first), [true, true, false]);

    let archive = api.back_up(150).await;
    for (vmid, unique) in [(152, "0"), (153, "1")] {
        let params = [("vmid", &*vmid.to_string()), ("archive", &archive), ("unique", unique)];
        assert_eq!(api.task("POST", VMS, &params).await, "OK");
        assert_eq!(renewed(&api, vmid, &first), [unique == "1", true, false]);
    }

    api.sim.add_snapshot(150, "old", Duration::ZERO, None);
    assert_eq!(api.task("POST", &format!("{VMS}/150/snapshot/old/rollback"), &[]).await, "OK");
    assert_eq!(renewed(&api, 150, &first), [false, true, false]);

    assert_eq!(api.task("DELETE", &format!("{VMS}/150"), &[]).await, "OK");
    assert_eq!(api.task("POST", VMS, &[("vmid", "150")]).await, "OK");
    assert_eq!(renewed(&api, 150, &first), [true, true, true]);

    assert_eq!(task_types(&api, "vmid=150&typefilter=qmcreate").await.len(), 2);
    assert_eq!(task_types(&api, "vmid=150").await[..2], ["qmcreate", "qmdestroy"]);
    assert_eq!(task_types(&api, "vmid=152").await, ["qmrestore"]);
    assert!(task_types(&api, "vmid=151").await.is_empty(), "a clone's task is filed under its source");
    assert!(task_types(&api, "vmid=150&since=9999999999").await.is_empty());
}

#[tokio::test]
async fn only_the_tasks_tell_of_a_container_that_was_built_again() {
    let api = Api::lab(Version::V9);
    let before = api.get("/nodes/pve1/lxc/201/config").await;
    api.sim.replace_guest(sim::CT_STOPPED);
    assert_eq!(api.get("/nodes/pve1/lxc/201/config").await, before);
    assert_eq!(task_types(&api, "vmid=201").await[..2], ["vzcreate", "vzdestroy"]);

    let before = api.sim.guest(sim::VM_WITH_AGENT).unwrap();
    api.sim.replace_guest(sim::VM_WITH_AGENT);
    let after = api.sim.guest(sim::VM_WITH_AGENT).unwrap();
    assert!(after.config["smbios1"] != before.config["smbios1"] && after.pid != before.pid);
    assert_eq!((&after.config["net0"], after.status), (&before.config["net0"], "running"));
}

#[tokio::test]
async fn the_nodes_of_a_cluster_have_one_authority_which_no_other_cluster_has() {
    let authority = async |api: &Api, node: &str| {
        let rows = api.get(&format!("/nodes/{node}/certificates/info")).await;
        let row = rows.as_array().unwrap().iter().find(|row| row["filename"] == "pve-root-ca.pem").unwrap();
        row["fingerprint"].as_str().unwrap().to_owned()
    };
    let [one, other] = [Version::V9; 2].map(Api::lab);
    assert_eq!(authority(&one, "pve1").await, authority(&one, "pve3").await);
    assert_ne!(authority(&one, "pve1").await, authority(&other, "pve1").await);
}
