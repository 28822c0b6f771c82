//! Calls that are accepted, and whose harm or failure shows only later.

use pvedeck::sim::{self, Fault, GuestSpec, StorageKind, Version};
use serde_json::Value;

use crate::api::Api;

#[tokio::test]
async fn a_container_is_converted_whole_or_not_at_all_by_a_task_that_the_caller_is_not_told_of() {
    let cases = [
        ("rootfs: local-zfs:subvol-250-disk-0", "OK"),
        ("rootfs: local-zfs:subvol-250-disk-0\nmp0: /srv,mp=/srv", "Template feature is not available for '/srv'"),
        ("rootfs: thick:vm-250-disk-0", "Template feature is not available for 'thick:vm-250-disk-0'"),
        ("rootfs: linstor:pm-0a0b0c0d_250", "Template feature is not available for 'linstor:pm-0a0b0c0d_250'"),
    ];
    for (config, exit) in cases {
        let api = Api::lab(Version::V9);
        api.sim.add_storage("thick", StorageKind::Lvm, "rootdir", false, &[]);
        api.sim.add_guest(GuestSpec::container(250, config));
        assert_eq!(api.post("/nodes/pve1/lxc/250/template", &[]).await.data(), Value::Null);
        assert_eq!(api.finish(&api.sim.tasks().pop().unwrap().upid.into()).await, exit);
        let config = api.sim.guest(250).unwrap().config;
        assert_eq!([config.contains_key("template"), config["rootfs"].contains("base")], [exit == "OK"; 2]);
    }
}

#[tokio::test]
async fn an_iso_attached_as_a_disk_leaves_a_half_converted_template() {
    let api = Api::lab(Version::V9);
    api.sim.set_config(sim::VM_STOPPED, "ide0", sim::INSTALLER_ISO);
    assert_eq!(api.task("POST", "/nodes/pve1/qemu/101/template", &[]).await, "create_base on wrong vtype 'iso'");
    let config = api.sim.guest(sim::VM_STOPPED).unwrap().config;
    assert!(config["template"] == "1" && config["scsi0"].contains(":vm-101-"));
}

#[tokio::test]
async fn a_restore_that_fails_over_a_container_leaves_neither_its_config_nor_its_volumes() {
    let api = Api::lab(Version::V9);
    let archive = api.back_up(sim::CT_STOPPED).await;
    let restore = async |archive: &str| {
        let params =
            [("vmid", "201"), ("ostemplate", archive), ("restore", "1"), ("force", "1"), ("storage", "local-lvm")];
        api.task("POST", "/nodes/pve1/lxc", &params).await
    };
    let before = api.sim.guest(sim::CT_STOPPED);
    assert_ne!(restore("local:backup/vzdump-lxc-201-2020_01_01-00_00_00.tar").await, "OK");
    assert_eq!(api.sim.guest(sim::CT_STOPPED), before, "an archive that cannot be read does no harm");

    api.sim.inject(Fault::TaskFails("vzrestore".into()));
    assert_ne!(restore(&archive).await, "OK");
    assert_eq!(api.sim.guest(sim::CT_STOPPED), None);
    assert!(api.sim.volumes().iter().all(|volume| !volume.volid.contains("vm-201-")));
}

#[tokio::test]
async fn a_node_that_shuts_down_is_a_member_until_its_guests_are_down() {
    let api = Api::lab(Version::V9);
    api.sim.set_inner(103, sim::Inner { acpi: false, ..sim::Inner::without_agent() });
    api.post("/nodes/pve3/status", &[("command", "shutdown")]).await.data();
    api.pass(100);
    assert_eq!(api.resource("node/pve3").await["status"], "online");
    let running = api.get("/nodes/pve3/tasks?source=active&typefilter=stopall").await;
    assert_eq!(running[0]["user"], "root@pam");
    assert_eq!([103, 117].map(|vmid| api.sim.guest(vmid).unwrap().status), ["running", "stopped"]);
    api.pass(120);
    assert_eq!(api.resource("node/pve3").await["status"], "offline");
}
