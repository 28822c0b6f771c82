use crate::support::Lab;

#[test]
fn a_vms_disk_is_added_grown_moved_detached_and_deleted() {
    let lab = Lab::new();
    let run = |command: &str| lab.pvedeck(&format!("disk {command} --yes")).run().exits(0);
    run("add 104 --storage nas --size 1.5G");
    assert_eq!(lab.setting(104, "scsi1"), "nas:104/vm-104-disk-0.qcow2,size=1536M");
    run("grow 104 scsi1 +512M").says("from 1536M to 2G");
    run("grow 104 SCSI1 3G");
    run("move 104 scsi1 --storage local-zfs");
    assert_eq!(lab.setting(104, "scsi1"), "local-zfs:vm-104-disk-0,size=3G");
    run("delete 104 unused0").says("destroys data");
    assert!(!lab.has_volume("nas:104/vm-104-disk-0.qcow2"));
    run("detach 104 scsi1").says("unmount it");
    assert_eq!(["scsi1", "unused0"].map(|key| lab.setting(104, key)), ["", "local-zfs:vm-104-disk-0"]);
    run("attach 104 unused0 --slot virtio0");
    run("move 104 virtio0 --storage nas --delete-source");
    assert!(lab.setting(104, "virtio0").contains(".qcow2") && !lab.has_volume("local-zfs:vm-104-disk-0"));
    assert!(lab.writes().iter().all(|write| write.params.contains_key("digest")));
}

#[test]
fn a_containers_mount_point_goes_the_same_way() {
    let lab = Lab::new();
    let run = |command: &str| lab.pvedeck(&format!("disk {command} --yes")).run().exits(0);
    run("add 201 --storage local-lvm --size 2G --path /srv");
    assert_eq!(lab.setting(201, "mp0"), "local-lvm:vm-201-disk-1,backup=1,mp=/srv,size=2G");
    run("grow 201 rootfs +4G");
    run("move 201 rootfs --storage local-zfs --delete-source");
    assert_eq!(lab.setting(201, "rootfs"), "local-zfs:subvol-201-disk-0,size=20G");
    run("detach 201 mp0");
    assert_eq!(lab.setting(201, "unused0"), "local-lvm:vm-201-disk-1");
    run("add 200 --storage local-lvm --size 1G --path /srv");
    run("detach 200 mp0").says("Pending until");
}

#[test]
fn what_would_lose_data_or_cannot_work_is_refused() {
    let lab = Lab::new();
    lab.sim.set_config(118, "unused0", lab.setting(118, "scsi0").split(',').next().unwrap());
    lab.sim.remove_config(118, "scsi0");
    lab.sim.set_config(101, "unused0", "local-lvm:vm-101-disk-5");
    lab.sim.set_config(134, "scsi3", "local-lvm:vm-101-disk-5");
    lab.sim.set_config(135, "scsi3", "local-lvm:vm-101-disk-0");
    lab.sim.set_config(101, "unused1", "local-lvm:vm-101-disk-6");
    lab.sim.set_config(134, "scsi4", "/dev/mapper/pve-vm--101--disk--6");
    for (command, code, why) in [
        ("delete 101 unused1", 4, "134 imported-crm uses local-lvm:vm-101-disk-6 under the path"),
        ("delete 101 unused0", 4, "134 imported-crm uses local-lvm:vm-101-disk-5, as scsi3"),
        ("move 101 scsi0 --storage nas --delete-source", 4, "135 test-install uses"),
        ("add 101 --storage local --size 1G", 4, "does not accept"),
        ("add 201 --storage local-lvm --size 1G", 2, "folder to mount"),
        ("add 101 --storage nas --size 1G --slot scsi0", 4, "not a free slot"),
        ("add 9000 --storage nas --size 1G", 4, "template"),
        ("grow 101 scsi0 4G", 4, "cannot shrink; to add to it, write +4G"),
        ("grow 101 scsi0 +4", 2, "needs a unit"),
        ("grow 135 ide2 +1G", 4, "it has scsi0"),
        ("move 200 rootfs --storage local-zfs", 4, "only while the guest is stopped"),
        ("move 100 scsi0 --storage nas --delete-source", 4, "before-upgrade, upgraded"),
        ("detach 106 scsi0", 4, "protected"),
        ("detach 201 rootfs", 4, "rootfs"),
        ("delete 101 scsi0", 4, "no unused disk"),
        ("delete 118 unused0", 4, "before-upgrade"),
    ] {
        lab.pvedeck(&format!("disk {command} --yes")).run().exits(code).says(why);
    }
    assert!(lab.writes().is_empty());
}
