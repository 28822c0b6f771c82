//! The recordings of three nodes.

use pvedeck::sim::{Fault, GuestSpec, Inner, StorageKind, TaskSpec, VolumeSpec};

use super::Replay;

const NIC: &str = "net0: virtio=BC:24:11:92:7A:C5,bridge=vmbr0\nboot: order=scsi0;net0\n";

fn vm(replay: &Replay, vmid: u32, node: &str, storage: &str, running: bool, more: &str) {
    let prefix = if more.contains("template") { "base" } else { "vm" };
    let config = format!(
        "kvm: 0\nmemory: 128\nmeta: creation-qemu=10\nsmbios1: uuid=00000000-0000-0000-0000-000000000000\n\
         vmgenid: 00000000-0000-0000-0000-000000000000\nostype: l26\nscsihw: virtio-scsi-single\n{NIC}\
         scsi0: {storage}:{vmid}/{prefix}-{vmid}-disk-0.qcow2,size=64M\n{more}"
    );
    let pool = more.contains("tags: prod").then(|| "prod".into());
    let spec = GuestSpec { pool, ..GuestSpec::vm(vmid, &config).on(node).inner(Inner::without_agent()) };
    replay.api.sim.add_guest(if running { spec.running() } else { spec });
}

fn cloud_init(storage: &str, vmid: u32) -> String {
    format!("ide2: {storage}:{vmid}/vm-{vmid}-cloudinit.qcow2,media=cdrom\nboot: order=scsi0;ide2;net0\n")
}

/// A linked clone's drives.
fn linked(storage: &str, base: u32, vmid: u32) -> String {
    let overlay = format!("scsi0: {storage}:{base}/base-{base}-disk-0.qcow2/{vmid}/vm-{vmid}-disk-0.qcow2,size=64M\n");
    overlay + &cloud_init(storage, vmid).replace("cdrom", "cdrom,size=4M")
}

async fn cluster(recording: &str) -> Replay {
    const LOGIN: &str = "ciuser: ops\nipconfig0: ip=dhcp\n";
    let mut replay = Replay::new(3).await;
    replay.unrecorded = "balloon freemem";
    let sim = &replay.api.sim;
    sim.add_storage("local", StorageKind::Dir, "images,rootdir,iso,vztmpl,import,backup", false, &[]);
    sim.add_storage("shared", StorageKind::Dir, "images,import,iso,backup", true, &[]);
    sim.add_volume(VolumeSpec::new("local:iso/tools.iso", 358_400));
    sim.add_volume(VolumeSpec::new("shared:import/acpi.qcow2", 393_216));
    sim.add_volume(VolumeSpec::new("shared:import/tiny.qcow2", 393_216));
    replay.api.use_token(&replay.api.sim.admin_token());
    replay.api.post("/pools", &[("poolid", "prod"), ("comment", "Production")]).await.data();
    for (vmid, node, storage, running, more) in [
        (100, "pve1", "shared", true, "name: web-01\ntags: prod;web".into()),
        (101, "pve1", "local", false, "name: db-01\ntags: db".into()),
        (110, "pve2", "shared", true, "name: web-02\ntags: prod;web".into()),
        (111, "pve2", "local", true, "name: cache-01".into()),
        (112, "pve2", "local", false, "name: build-01".into()),
        (120, "pve3", "shared", true, "name: web-03\ntags: prod;web".into()),
        (121, "pve3", "local", true, "name: db-02\ntags: db".into()),
        (
            122,
            "pve3",
            "shared",
            false,
            linked("shared", 9001, 122) + LOGIN + "name: test-01\ndescription: set through pve2",
        ),
        (9000, "pve1", "local", false, cloud_init("local", 9000) + LOGIN + "template: 1\nname: tmpl-local"),
        (9001, "pve1", "shared", false, cloud_init("shared", 9001) + LOGIN + "template: 1\nname: tmpl-shared"),
    ] {
        vm(&replay, vmid, node, storage, running, &more);
    }
    replay.load(recording);
    replay
}

#[tokio::test]
async fn reads_across_nodes() {
    let mut replay = cluster("28-cluster-reads").await;
    replay
        .api
        .sim
        .add_task(TaskSpec { user: "ops@pve!admin".into(), ..TaskSpec::ended("qmstart", 121, "OK").on("pve3") });
    replay.until(16).await;
    replay.skip(19, "corosync's settings are not simulated");
    replay.except(54, "backups cannot be started").await;
    replay.except(59, "the cluster log is not simulated").await;
    replay.finish(62).await;
}

#[tokio::test]
async fn a_node_goes_down() {
    let mut replay = cluster("29-node-down").await;
    let (dead, hung, silent) =
        (Fault::DeadNode("pve3".into()), Fault::HungNode("pve3".into()), Fault::SilentNode("pve3".into()));
    replay.api.pass(9);
    replay.racing(1).await;
    replay.api.pass(2);
    replay.racing(2).await;
    replay.api.sim.inject(dead.clone());
    replay.racing(6).await;
    replay.api.pass(30);
    replay.until(9).await;
    replay.skip(10, "a call that was on its way as the node died");
    replay.until(28).await;
    replay.api.pass(300);
    replay.until(32).await;
    replay.api.sim.heal(dead);
    replay.until(35).await;
    replay.skip(36, "how far the copy had come");
    replay.until(37).await;
    replay.skip(46, "closed ports and lost packets are not simulated");
    replay.api.sim.inject(hung.clone());
    replay.until(48).await;
    replay.api.sim.heal(hung);
    replay.api.pass(8);
    replay.until(51).await;
    replay.skip(52, "a node without its pvedaemon");
    replay.api.sim.set_status(122, "stopped");
    replay.api.sim.set_status(120, "running");
    replay.api.sim.set_status(121, "running");
    replay.api.sim.inject(silent.clone());
    replay.until(59).await;
    replay.api.pass(300);
    replay.until(67).await;
    replay.api.sim.heal(silent);
    replay.until(68).await;
    replay.skip(84, "lost packets");
    replay.finish(56).await;
}

#[tokio::test]
async fn no_quorum() {
    let mut replay = cluster("30-no-quorum").await;
    for (vmid, name) in [(102, "scratch-01"), (103, "scratch-02"), (105, "scratch-03")] {
        vm(&replay, vmid, "pve1", "local", true, &format!("name: {name}"));
    }
    replay.api.sim.add_task(TaskSpec { user: "ops@pve!admin".into(), ..TaskSpec::ended("qmstart", 103, "OK") });
    replay.until(1).await;
    replay.api.sim.inject(Fault::NoQuorum);
    replay.except(22, "only corosync is cut in the simulator, so other nodes still answer").await;
    replay.until(73).await;
    replay.api.sim.heal(Fault::NoQuorum);
    replay.until(74).await;
    replay.api.sim.inject(Fault::NoQuorum);
    replay.until(75).await;
    replay.skip(76, "sent to another node");
    replay.until(85).await;
    replay.skip(86, "sent to another node");
    replay.api.sim.set_config(101, "lock", "backup");
    replay.finish(91).await;
}

#[tokio::test]
async fn a_template_on_every_node() {
    let mut replay = cluster("31-template-on-every-node").await;
    vm(&replay, 102, "pve1", "local", false, "name: old-name");
    vm(&replay, 9005, "pve1", "shared", false, &(cloud_init("local", 9005) + "template: 1\nname: tmpl-mixed"));
    replay.until(10).await;
    replay.racing(15).await;
    replay.skip(16, "it shows the stale sample of a destroyed guest");
    replay.until(21).await;
    replay.api.sim.remove_config(9005, "ide2");
    replay.api.sim.set_config(9005, "ide0", "local:iso/tools.iso,media=cdrom,size=350K");
    replay.api.sim.set_config(9005, "boot", "order=scsi0;net0;ide0");
    replay.until(95).await;
    replay.skip(96, "a race within one request");
    replay.until(112).await;
    replay.skip(113, "a reused id does not show the old guest's name");
    replay.finish(121).await;
}

#[tokio::test]
async fn migration() {
    let mut replay = cluster("32-migration").await;
    replay.api.sim.add_storage("only1", StorageKind::Dir, "images", false, &["pve1"]);
    vm(&replay, 400, "pve1", "shared", true, "");
    vm(&replay, 401, "pve1", "local", true, &cloud_init("local", 401));
    vm(&replay, 402, "pve1", "local", false, "");
    vm(&replay, 403, "pve1", "shared", false, "ide2: local:iso/tools.iso,media=cdrom,size=350K");
    vm(&replay, 404, "pve1", "only1", false, "name: on-only1");
    vm(&replay, 405, "pve1", "shared", false, "usb0: host=1-1");
    vm(&replay, 406, "pve1", "local", false, &linked("local", 9000, 406));
    vm(&replay, 407, "pve1", "local", true, "name: with-snapshot");
    replay.api.sim.add_snapshot(407, "one", Default::default(), None);
    replay.until(36).await;
    replay.api.sim.set_status(407, "stopped");
    replay.until(45).await;
    replay.skip(145, "the phases of a migration, and nodes that die during one, are not simulated");
    replay.finish(45).await;
}
