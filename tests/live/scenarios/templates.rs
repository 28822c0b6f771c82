use crate::site::Site;

scenarios!(convert_to_a_template);

fn convert_to_a_template(site: &Site) {
    let vm = site.vm_with_agent().start();
    site.pvedeck(format!("template {vm} --yes")).run().exits(4).says("running");
    site.task("POST", &vm.path("status/stop"), &[]);
    site.pvedeck(format!("template {vm} --yes")).run().exits(0).says("Linked clones are possible");
    assert!(vm.volume("scsi0").contains(&format!("base-{vm}-")), "{}", vm.volume("scsi0"));
    vm.link().unwrap().boot();
}
