use std::time::Duration;

use pvedeck::sim::{self, Fault, GuestSpec, TaskSpec, VolumeSpec};

use super::servers::web_server;
use crate::support::{Lab, Ran, qcow2};

const STRAY: &str = "local-lvm:vm-101-disk-7";

fn lab() -> Lab {
    let lab = Lab::with(|options| options.guests = 13);
    lab.sim.add_volume(VolumeSpec::new(STRAY, 1 << 30));
    lab
}

fn delete(lab: &Lab, volume: &str) -> Ran {
    lab.pvedeck(&format!("volume delete pve1/{volume} --yes")).run()
}

#[test]
fn the_content_names_each_owner() {
    let lab = lab();
    lab.sim.add_volume(VolumeSpec::new("nas:555/vm-555-disk-0.raw", 1 << 30));
    lab.sim.add_volume(VolumeSpec::new("nas:9999/vm-9999-pvc-0a1b.raw", 1 << 30));
    lab.pvedeck("volume list nas").run().exits(0).says("102 web-02").says("555, gone").says("Kubernetes");
    let rows = lab.pvedeck("volume list pve1/local-lvm -o json").run().exits(0).json();
    let stray = rows.as_array().unwrap().iter().find(|row| row["volume"] == STRAY).unwrap();
    assert_eq!((&stray["vmid"], &stray["size"]), (&101.into(), &(1 << 30).into()));
    lab.pvedeck("volume list nas").env("PVEDECK_TOKEN", lab.sim.auditor_token()).run().says("may be left out");
}

#[test]
fn the_forecast_puts_the_storage_that_fills_first_on_top() {
    let lab = lab();
    lab.sim.set_storage_usage("pve2", "local-lvm", 0.98);
    let first = &lab.pvedeck("forecast -o json").run().exits(0).json()[0];
    // The simulator's storage has filled evenly over 694 days.
    assert_eq!((&first["id"], &first["days_left"]), (&"pve2/local-lvm".into(), &14.into()));
}

#[test]
fn a_file_is_uploaded_but_never_over_another() {
    let lab = lab();
    lab.file("My Tools.ISO", [7; 4096]);
    let upload = |arguments: &str| lab.pvedeck(&format!("volume upload {arguments} --yes")).run();
    upload("pve2/local 'My Tools.ISO'").exits(0).says("100%");
    assert_eq!(lab.sim.file_content("pve2", "local:iso/My_Tools.iso"), Some(vec![7; 4096]));
    upload("pve2/local 'My Tools.ISO'").exits(4).says("exists; delete that first");
    upload("pve2/local-lvm 'My Tools.ISO'").exits(4).says("these do: local, nas");
    upload("local 'My Tools.ISO'").exits(2).says("could be more than one storage");
    upload("nas absent.iso").exits(2).says("cannot read absent.iso");
    lab.file("disk.raw", qcow2(1 << 30));
    upload("nas disk.raw").exits(4).says("it is a qcow2 image");
    upload("nas disk.raw --name disk.bin").exits(2).says("does not tell what kind of file");
    assert_eq!(lab.writes().len(), 1);
    upload("nas disk.raw --name disk.qcow2").exits(0);
    assert!(lab.has_volume("nas:import/disk.qcow2"));
}

#[test]
fn a_url_is_downloaded_and_verified() {
    let lab = lab();
    let site = web_server("/a%20b.iso", "200 OK", [7; 4096]);
    let download =
        |path: &str, more: &str| lab.pvedeck(&format!("volume download nas {site}{path} {more} --yes")).run();
    download("/other.iso", "").exits(4).says("404");
    download("/a%20b.iso", &format!("--checksum {}", "0".repeat(64))).exits(1).says("checksum mismatch");
    assert!(!lab.has_volume("nas:iso/a_b.iso"));
    let sum = hex::encode(ring::digest::digest(&ring::digest::SHA256, &[7; 4096]));
    download("/a%20b.iso?key=hunter2", &format!("--checksum {sum}")).exits(0).never_says("hunter2");
    assert!(lab.has_volume("nas:iso/a_b.iso"));
}

#[test]
fn what_a_guest_uses_in_any_way_is_kept() {
    let lab = lab();
    delete(&lab, "local-lvm:vm-101-disk-0")
        .exits(4)
        .says("101 db-staging uses local-lvm:vm-101-disk-0, as scsi0 in its config");
    delete(&lab, "nas:9000/base-9000-disk-0.qcow2").exits(4).says("in use by linked clones: 102 web-02");
    delete(&lab, "local-lvm:vm-131-disk-0").exits(4).says("is locked (create)");
    lab.sim.set_pending(100, "ide2", Some(&format!("{},media=cdrom", sim::INSTALLER_ISO)));
    delete(&lab, sim::INSTALLER_ISO).exits(4).says("as ide2 in its pending changes");
    lab.sim.set_config(104, "scsi3", STRAY);
    lab.sim.add_snapshot(104, "before", Duration::from_secs(60), None);
    lab.sim.remove_config(104, "scsi3");
    delete(&lab, STRAY).exits(4).says("104 wiki uses local-lvm:vm-101-disk-7, as scsi3 in its snapshot before");
    lab.sim.add_volume(VolumeSpec::new("local-lvm:vm-9999-pvc-0a1b", 1 << 30));
    delete(&lab, "local-lvm:vm-9999-pvc-0a1b").exits(4).says("CSI driver holds local-lvm:vm-9999");
    lab.sim.add_volume(VolumeSpec::new("local-lvm:vm-107-disk-0", 1 << 30));
    delete(&lab, "local-lvm:vm-107-disk-0").exits(4).says("may be a replica");
    delete(&lab, "local-lvm:vm-101-disk-9").exits(4).says("there is no local-lvm:vm-101-disk-9");
    assert!(lab.writes().is_empty());
    lab.pvedeck(&format!("volume delete pve2/{} --yes", sim::INSTALLER_ISO)).run().exits(0);
    let holders = lab.sim.volumes().into_iter().filter(|it| it.volid == sim::INSTALLER_ISO).map(|it| it.node);
    assert_eq!(holders.collect::<Vec<_>>(), ["pve1", "pve3"]);
}

#[test]
fn nothing_is_deleted_while_a_guest_is_out_of_sight() {
    let lab = lab();
    let narrow = lab.sim.add_token("narrow", &[("/vms/101", "PVEVMAdmin"), ("/storage", "PVEDatastoreAdmin")]);
    let run = lab.pvedeck(&format!("volume delete pve1/{} --yes", sim::CLOUD_IMAGE));
    run.env("PVEDECK_TOKEN", narrow).run().exits(4).says("may be hidden");
    let task = lab.sim.add_task(TaskSpec::running("qmmove", 101));
    delete(&lab, STRAY).exits(4).says("may be using it");
    lab.sim.end_task(&task, "OK");
    lab.sim.inject(Fault::DeadNode("pve3".into()));
    lab.sim.advance(Duration::from_secs(10));
    for volume in ["nas:101/vm-101-disk-7.qcow2", "local-lvm:vm-108-disk-7"] {
        lab.sim.add_volume(VolumeSpec::new(volume, 1 << 30));
        delete(&lab, volume).exits(4).says(&format!("whether {volume} is used by 108 dev-desktop: pve3 is offline"));
    }
    assert!(lab.writes().is_empty());
}

#[test]
fn a_delete_is_typed_out_and_looks_again_first() {
    let lab = lab();
    let answer = |typed: &str, meanwhile: &dyn Fn(), end: &str| {
        let mut terminal = lab.pvedeck(&format!("volume delete pve1/{STRAY}")).on_terminal(160, 40);
        terminal.wait_for("Type vm-101-disk-7");
        meanwhile();
        terminal.keys(typed).wait_for(end);
        lab.has_volume(STRAY)
    };
    assert!(answer("y\r", &|| {}, "not confirmed"));
    let attach = || lab.sim.add_guest(GuestSpec::vm(300, &format!("unused0: {STRAY}")));
    assert!(answer("vm-101-disk-7\r", &attach, "disk-7, as unused0"));
    lab.sim.remove_config(300, "unused0");
    assert!(!answer("vm-101-disk-7\r", &|| {}, ": done"));
}
