//! A volume in two guests' configs. The server asks only whose VMID is in its name, and often not even that.

use std::time::Duration;

use pvedeck::sim::{GuestSpec, Version};

use crate::api::Api;

const DISK: &str = "local-lvm:vm-150-disk-0";
const OWNER: &str = "/nodes/pve1/qemu/150";
const BORROWER: &str = "/nodes/pve1/qemu/151";

/// 150 owns [`DISK`], and 151 has it attached under this name.
fn lent_as(name: &str) -> Api {
    let api = Api::lab(Version::V9);
    api.sim.add_alias("twin", "local-lvm");
    api.sim.add_guest(GuestSpec::vm(150, &format!("scsi0: {DISK},size=1G")));
    api.sim.add_guest(GuestSpec::vm(151, &format!("scsi0: {name},size=1G")));
    api
}

fn revision(api: &Api) -> Option<u64> {
    api.sim.volume_revision("pve1", DISK)
}

#[tokio::test]
async fn the_owner_takes_its_disk_from_under_a_running_borrower() {
    let calls: [(_, _, &[_]); 4] = [
        ("DELETE", "", &[]),
        ("POST", "/migrate", &[("target", "pve2")]),
        ("POST", "/template", &[]),
        ("POST", "/move_disk", &[("disk", "scsi0"), ("storage", "nas"), ("delete", "1")]),
    ];
    for (method, path, params) in calls {
        let api = lent_as(DISK);
        api.sim.set_status(151, "running");
        assert_eq!(api.task(method, &format!("{OWNER}{path}"), params).await, "OK");
        assert_eq!(revision(&api), None, "{method} {path}");
    }
}

#[tokio::test]
async fn a_borrower_cannot_migrate_and_is_destroyed_without_the_disk() {
    let names = [
        (DISK, "owned by other VM (owner = VM 150)"),
        ("twin:vm-150-disk-0", "owned by other VM (owner = VM 150)"),
        ("/dev/pve/vm-150-disk-0", "local file/device"),
    ];
    for (name, reason) in names {
        let api = lent_as(name);
        let before = revision(&api);
        assert_eq!(api.task("POST", &format!("{BORROWER}/migrate"), &[("target", "pve2")]).await, "migration aborted");
        assert!(api.sim.tasks().last().unwrap().log.concat().contains(reason), "{name}");
        assert_eq!(api.task("DELETE", BORROWER, &[("destroy-unreferenced-disks", "1")]).await, "OK");
        assert_eq!(revision(&api), before);
    }
}

#[tokio::test]
async fn a_disk_in_a_snapshot_or_a_pending_change_holds_a_borrower_back_too() {
    for is_pending in [true, false] {
        let api = lent_as(DISK);
        if is_pending {
            api.sim.set_pending(151, "sata0", Some(DISK));
        } else {
            api.sim.add_snapshot(151, "old", Duration::ZERO, None);
        }
        api.sim.remove_config(151, "scsi0");
        assert_eq!(api.task("POST", &format!("{BORROWER}/migrate"), &[("target", "pve2")]).await, "migration aborted");
        assert!(api.sim.tasks().last().unwrap().log.concat().contains("owned by other VM"));
    }
}

#[tokio::test]
async fn a_borrower_grows_rolls_back_renames_and_deletes_the_owners_disk() {
    let api = lent_as("twin:vm-150-disk-0");
    assert_eq!(api.task("PUT", &format!("{BORROWER}/resize"), &[("disk", "scsi0"), ("size", "2G")]).await, "OK");
    assert_eq!(api.get(&format!("/nodes/pve1/storage/local-lvm/content/{DISK}")).await["size"], 2u64 << 30);
    let before = revision(&api);
    assert_eq!(api.task("POST", &format!("{BORROWER}/snapshot"), &[("snapname", "old")]).await, "OK");
    assert_eq!(api.task("POST", &format!("{BORROWER}/snapshot/old/rollback"), &[]).await, "OK");
    assert!(revision(&api).is_some() && revision(&api) != before);

    let api = lent_as(DISK);
    assert_eq!(api.task("POST", &format!("{BORROWER}/template"), &[]).await, "OK");
    assert!(revision(&api).is_none() && api.sim.volume_revision("pve1", "local-lvm:base-150-disk-0").is_some());

    let api = lent_as(DISK);
    let params = [("disk", "scsi0"), ("storage", "nas"), ("delete", "1")];
    assert_eq!(api.task("POST", &format!("{BORROWER}/move_disk"), &params).await, "OK");
    assert_eq!(revision(&api), None);
}

#[tokio::test]
async fn a_restore_replaces_the_disk_only_over_its_owner() {
    for (vmid, is_replaced) in [(150, true), (151, false)] {
        let api = lent_as(DISK);
        let before = revision(&api);
        let archive = api.back_up(vmid).await;
        let params = [("vmid", &*vmid.to_string()), ("archive", &archive), ("force", "1")];
        assert_eq!(api.task("POST", "/nodes/pve1/qemu", &params).await, "OK");
        assert_eq!(revision(&api) != before, is_replaced);
    }
}

#[tokio::test]
async fn a_restored_vm_adopts_the_stray_disks_that_bear_its_vmid() {
    let api = lent_as(DISK);
    let archive = api.back_up(101).await;
    api.sim.remove_guest(150);
    assert_eq!(api.task("POST", "/nodes/pve1/qemu", &[("vmid", "150"), ("archive", &archive)]).await, "OK");
    let config = api.sim.guest(150).unwrap().config;
    assert_eq!((&*config["unused0"], config.get("unused1")), (DISK, None));
}
