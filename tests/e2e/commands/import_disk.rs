use std::time::Duration;

use pvedeck::sim::{self, Fault, StorageKind, VolumeSpec};

use super::servers::{web_server, with_stand_in};
use crate::support::{Lab, Pvedeck, qcow2, wait_until};

const GIB: u64 = 1 << 30;

fn import(lab: &Lab, source: &str, more: &str) -> Pvedeck {
    lab.pvedeck(&format!("import-disk 101 '{source}' --storage local-lvm --yes {more}"))
}

fn volumes(lab: &Lab) -> Vec<String> {
    lab.sim.volumes().into_iter().map(|volume| format!("{} {}", volume.node, volume.volid)).collect()
}

/// Runs `work`, and checks that the guest and every storage are as they were.
#[track_caller]
fn leaves_no_trace(lab: &Lab, work: impl FnOnce()) {
    let before = (lab.guest(101).config, volumes(lab));
    work();
    assert_eq!((lab.guest(101).config, volumes(lab)), before);
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

fn has_file_like(lab: &Lab, start: &str) -> bool {
    lab.sim.volumes().iter().any(|volume| volume.volid.starts_with(start))
}

#[test]
fn a_volume_is_imported_into_a_free_slot_grown_and_booted_from() {
    let lab = Lab::new();
    let first_disk = lab.setting(101, "scsi0");
    let run = lab.pvedeck("import-disk 101 local:import/cloud.qcow2 --storage local-zfs --size 10G --boot");
    run.on_terminal(160, 50).wait_for("scsi1 is free").wait_for("[y/N]").keys("y\r").exits(0);
    let disk = lab.setting(101, "scsi1");
    assert!(disk.starts_with("local-zfs:vm-101-disk-") && disk.contains("size=10G"), "{disk}");
    assert!(lab.setting(101, "boot").starts_with("order=scsi1;scsi0"));
    assert!(lab.setting(101, "scsi0") == first_disk && lab.has_volume(sim::CLOUD_IMAGE));
    assert!(lab.writes().iter().all(|write| write.param("digest").is_some()));
}

#[test]
fn a_url_is_downloaded_verified_imported_and_cleared_away() {
    let lab = Lab::new();
    let url = web_server("/tiny.img", "200 OK", qcow2(GIB)) + "/tiny.img?signature=hunter2";
    let checksum = format!("--checksum sha256:{}", sha256(&qcow2(GIB)));
    import(&lab, &url, &checksum).run().exits(0).says("/tiny.img?...' to '").never_says("hunter2");
    assert!(lab.setting(101, "scsi1").contains("size=1G"));
    assert!(!volumes(&lab).iter().any(|volume| volume.contains("tiny")));
}

#[test]
fn a_bad_download_leaves_nothing_behind() {
    let lab = Lab::new();
    let site = web_server("/tiny", "200 OK", qcow2(2 * GIB));
    let url = format!("{site}/tiny.qcow2");
    leaves_no_trace(&lab, || {
        import(&lab, &format!("{site}/absent.qcow2"), "").run().exits(4).says("404");
        import(&lab, &url, &format!("--checksum sha256:{}", sha256(b""))).run().exits(1).says("checksum mismatch");
        import(&lab, &url, "--size 1G").run().exits(1).says("a disk cannot shrink").says("Removed the new file");
        import(&lab, &url.replace("//", "//ann:hunter2@"), "").run().exits(4).never_says("hunter2");
    });
}

#[test]
fn a_local_file_is_uploaded_but_never_over_another() {
    let lab = Lab::new();
    lab.file("my images/cloud.img", qcow2(GIB));
    let theirs = || lab.sim.volumes().into_iter().find(|volume| volume.volid == sim::CLOUD_IMAGE).unwrap().size;
    let before = theirs();
    let more = format!("--via local --checksum {}", sha256(&qcow2(GIB)));
    import(&lab, "my images/cloud.img", &more).run().exits(0).says("to local:import/cloud-");
    assert!(lab.setting(101, "scsi1").contains("size=1G") && !has_file_like(&lab, "local:import/cloud-"));
    assert_eq!(theirs(), before);
}

#[test]
fn a_file_that_appears_while_the_user_decides_is_not_overwritten() {
    let lab = Lab::new();
    lab.file("tiny.qcow2", qcow2(GIB));
    let mut terminal = lab.pvedeck("import-disk 101 tiny.qcow2 --storage local-lvm --via local").on_terminal(160, 50);
    terminal.wait_for("[y/N]");
    lab.sim.add_volume(VolumeSpec::new("local:import/tiny.qcow2", 4096));
    terminal.keys("y\r").exits(0);
    assert!(lab.sim.volumes().iter().any(|file| file.volid == "local:import/tiny.qcow2" && file.size == 4096));

    let mut terminal = lab.pvedeck("volume upload pve1/local tiny.qcow2 --name new.qcow2").on_terminal(160, 50);
    terminal.wait_for("[y/N]");
    let writes = lab.writes();
    lab.sim.add_volume(VolumeSpec::new("local:import/new.qcow2", 4096));
    terminal.keys("y\r").exits(4).wait_for("has appeared since");
    assert_eq!(lab.writes(), writes);
}

#[test]
fn what_is_no_disk_image_is_refused_as_what_it_is() {
    let lab = Lab::new();
    lab.file("rootfs.tar.gz", [0x1f, 0x8b, 8, 0, 0, 0, 0, 0]);
    lab.file("empty.raw", "");
    let archive_url = web_server("/", "200 OK", "x") + "/rootfs.tar.xz";
    let refusals = [
        (sim::CONTAINER_TEMPLATE, "container"),
        ("rootfs.tar.gz", "container"),
        (&archive_url, "container"),
        (sim::INSTALLER_ISO, "install"),
        ("empty.raw", "is empty"),
        ("absent.qcow2", "cannot read it on this machine"),
        ("local:import/absent.qcow2", "does not exist on pve1"),
        ("local-lvm:vm-131-disk-0", "half copied"),
    ];
    for (source, why) in refusals {
        import(&lab, source, "").run().exits(4).says(why);
    }
    assert_eq!(lab.writes(), []);
}

#[test]
fn a_target_that_cannot_take_the_disk_is_refused() {
    let lab = Lab::new();
    lab.sim.add_storage("isos", StorageKind::Dir, "iso", false, &[]);
    lab.sim.add_storage("thick", StorageKind::Lvm, "images", false, &[]);
    lab.sim.set_storage_usage("pve1", "thick", 0.999);
    let refusals = [
        ("101 --storage isos", "does not accept `images`"),
        ("101 --storage absent", "those for disks are: "),
        ("101 --storage thick", "has only"),
        ("101 --storage nas --size 1G", "a disk cannot shrink"),
        ("101 --storage nas --slot SCSI0", "scsi0 is in use"),
        ("201 --storage nas", "it is a container"),
        ("9000 --storage nas", "it is a template"),
        ("131 --storage nas", "locked (create)"),
    ];
    for (arguments, why) in refusals {
        lab.pvedeck(&format!("import-disk {arguments} {} --yes", sim::CLOUD_IMAGE)).run().exits(4).says(why);
    }
    assert_eq!(lab.writes(), []);
}

#[test]
fn an_image_under_iso_takes_root_and_says_which_routes_would_work() {
    let lab = Lab::new();
    let refused = import(&lab, sim::CLOUD_IMAGE_AS_ISO, "").run().exits(4);
    refused.says("only for root@pam").says("--as-root").says("ssh_user");
    let mut terminal = import(&lab, sim::CLOUD_IMAGE_AS_ISO, "--as-root").on_terminal(200, 50);
    terminal.wait_for("Password for root@pam").secret(&lab.sim.root_password()).exits(0);
    assert!(lab.setting(101, "scsi1").contains("size=2252M"));
}

#[test]
fn an_image_under_iso_is_checked_after_the_import() {
    let lab = Lab::new();
    let run = import(&lab, sim::CLOUD_IMAGE_AS_ISO, "--size 1G").env("PVEDECK_ROOT_PASSWORD", lab.sim.root_password());
    leaves_no_trace(&lab, || drop(run.run().exits(1).says("a disk cannot shrink").says("Removed the new disk")));
}

#[test]
fn an_image_under_iso_is_imported_over_ssh() {
    let lab = Lab::new();
    lab.save_profile("ssh_user = 'root'");
    let run = lab.unconfigured("import-disk 101 local:iso/cloud.img --storage local-lvm --yes");
    let attach = || lab.sim.set_config(101, "scsi1", "local-lvm:vm-101-disk-1,size=2252M");
    let (ran, arguments) = with_stand_in(&lab, "ssh", run, attach);
    ran.exits(0);
    let words = shlex::split(arguments.last().unwrap()).unwrap();
    assert_eq!(words, ["qm", "set", "101", "--scsi1", "local-lvm:0,import-from=/var/lib/vz/template/iso/cloud.img"]);
}

#[test]
fn a_step_that_fails_takes_back_what_the_plan_made() {
    let faults = [Fault::TaskFails("qmconfig".into()), Fault::RefusedWrite("/resize".into())];
    for fault in faults {
        let lab = Lab::new();
        lab.file("tiny.qcow2", qcow2(GIB));
        lab.sim.inject(fault);
        leaves_no_trace(&lab, || drop(import(&lab, "tiny.qcow2", "--size 4G --boot").run().exits(1).says("Removed")));
    }
}

#[test]
fn ctrl_c_aborts_the_import_and_leaves_nothing_behind() {
    let lab = Lab::with(|options| options.speed = 0.001);
    let has_seen = |end: &str, method: &str| {
        lab.sim.hurry();
        lab.sim.requests().iter().any(|request| request.path.ends_with(end) && request.method == method)
    };
    leaves_no_trace(&lab, || {
        let mut terminal = import(&lab, sim::CLOUD_IMAGE, "").on_terminal(160, 50);
        wait_until("the import is followed", || has_seen("/log", "GET"));
        terminal.keys("\x03");
        wait_until("it is aborted", || has_seen("", "DELETE"));
        lab.sim.advance(Duration::from_secs(10));
        terminal.exits(1).wait_for("cancelled");
    });
}

#[test]
fn a_file_reaches_a_running_vm_on_another_node() {
    let lab = Lab::new();
    lab.file("tiny.qcow2", qcow2(GIB));
    let before = volumes(&lab).len();
    lab.pvedeck("import-disk 103 tiny.qcow2 --storage local-zfs --via local --size 2G --yes").run().exits(0);
    assert!(lab.setting(103, "scsi1").contains("size=2G") && volumes(&lab).len() == before + 1);
    assert!(lab.writes()[0].path.ends_with("/nodes/pve3/storage/local/upload"));
}

#[test]
fn with_no_storage_for_imports_a_file_goes_under_iso_as_root() {
    let lab = Lab::new();
    lab.sim.add_storage("local", StorageKind::Dir, "iso", false, &[]);
    lab.sim.add_storage("nas", StorageKind::Nfs, "images", true, &[]);
    lab.file("tiny.qcow2", qcow2(GIB));
    import(&lab, "tiny.qcow2", "").run().exits(4).says("pvesm set local --content iso,import");
    let as_root = import(&lab, "tiny.qcow2", "").env("PVEDECK_ROOT_PASSWORD", lab.sim.root_password());
    as_root.run().exits(0).says("local:iso/tiny-");
    assert!(lab.setting(101, "scsi1").contains("size=1G") && !has_file_like(&lab, "local:iso/tiny-"));
}

#[test]
fn an_upload_whose_reply_is_lost_is_not_sent_again() {
    let lab = Lab::new();
    lab.file("tiny.qcow2", qcow2(GIB));
    lab.sim.inject(Fault::LostReply("/upload".into()));
    import(&lab, "tiny.qcow2", "--timeout 1s").run().exits(1).says("outcome unknown");
    assert_eq!(lab.writes().len(), 1);
}

#[test]
fn a_failed_write_without_a_task_points_to_no_log() {
    let lab = Lab::new();
    lab.sim.inject(Fault::RefusedWrite("PUT".into()));
    import(&lab, "local:import/cloud.qcow2", "--boot").run().exits(1).says("Removed").never_says("Its log");
}

#[test]
fn a_disk_that_is_still_pending_is_deleted_and_not_only_detached() {
    let lab = Lab::new();
    lab.pvedeck("start 101 --yes").run().exits(0);
    lab.sim.inject(Fault::RefusedWrite("PUT".into()));
    leaves_no_trace(&lab, || {
        import(&lab, "local:import/cloud.qcow2", "--slot sata1 --boot").run().exits(1).says("Removed the new disk");
    });
}

#[test]
fn a_disk_that_cannot_be_unplugged_goes_when_the_guest_stops() {
    let lab = Lab::new();
    lab.sim.set_inner(101, sim::Inner { acpi: false, ..sim::Inner::without_agent() });
    leaves_no_trace(&lab, || {
        lab.pvedeck("start 101 --yes").run().exits(0);
        lab.sim.inject(Fault::TaskFails("resize".into()));
        lab.sim.before_each_write(|write| write.param("force").map(|_| Fault::RefusedWrite("PUT".into())));
        import(&lab, "local:import/cloud.qcow2", "--slot virtio1 --size 9G").run().exits(1).says("Left in place");
        lab.sim.before_each_write(|_| None);
        let plan = lab.pvedeck("history -o json").run().exits(0).json()[1]["id"].clone();
        lab.pvedeck(&format!("history --undo {plan} --yes")).run().exits(0).says("deleted when it next stops");
        lab.pvedeck("stop 101 --yes").run().exits(0);
    });
}
