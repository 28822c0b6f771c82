use crate::site::{Site, text};

scenarios!(snapshots_branch_roll_back_and_go);

fn snapshots_branch_roll_back_and_go(site: &Site) {
    let (storage, vm) = (&site.settings.storage, site.vm(&[]));
    let run = |command: String| site.pvedeck(format!("{command} --yes")).run();
    run(format!("disk add {vm} --storage {storage} --size 16M")).exits(0);
    run(format!("snapshot create {vm} clean --description 'café; a=b'")).exits(0);
    run(format!("disk add {vm} --storage {storage} --size 16M")).exits(0);
    let added = vm.volume("scsi1");
    vm.start().set(&[("cores", "2")]);
    run(format!("snapshot create {vm} running")).exits(0);
    run(format!("snapshot rollback {vm} clean")).exits(0).says("cuts its power").says("kept as an unused disk");
    assert_eq!([vm.status(), vm.setting("unused0"), vm.setting("cores")], ["stopped", &added, ""]);
    run(format!("disk delete {vm} unused0")).exits(4).says("these snapshots use it: running");

    run(format!("snapshot create {vm} other")).exits(0);
    run(format!("snapshot list {vm}")).exits(0).says("├ ").says("└ ").says("café; a=b");
    run(format!("snapshot delete {vm} clean")).exits(0);
    let mut names: Vec<_> = site.api.list(&vm.path("snapshot")).iter().map(|row| text(&row["name"])).collect();
    names.sort();
    assert_eq!(names, ["current", "other", "running"]);

    vm.set(&[("scsi2", &format!("{storage}:0.01,format=raw"))]);
    run(format!("snapshot create {vm} never")).exits(4).says("scsi2 is not qcow2");
}
