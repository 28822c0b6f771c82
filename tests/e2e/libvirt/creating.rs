use super::daemon::Daemon;
use crate::support::Ran;

fn create(daemon: &Daemon, spec: &str) -> Ran {
    daemon.pvedeck("create -f - --yes").run_with_input(format!("memory: 64M\ncores: 1\nbridge: none\n{spec}"))
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_spec_becomes_a_running_domain_on_a_base_that_is_uploaded_once() {
    let daemon = Daemon::start();
    daemon.image("cloud.qcow2", "qcow2");
    create(&daemon, "name: web\nimage: cloud.qcow2\ndisk: 32M").exits(4).says("virtual size of 64M");
    create(&daemon, "name: web\nimage: cloud.qcow2\ncloud_init: {snippet: 'a:snippets/b'}").exits(4).says("`snippet`");
    assert_eq!(daemon.volumes(), [""; 0]);

    let web = "name: web\nimage: cloud.qcow2\ndisk: 1G\nonboot: true\nagent: false\ndescription: </description><x/>\n\
        cloud_init: {user: ops, password: hunter2, ip: 127.0.3.9/24}";
    create(&daemon, web).exits(0).says("It runs, and has read").never_says("hunter2");
    assert_eq!(
        (daemon.virsh("list --autostart --name"), daemon.virsh("desc web")),
        ("web".into(), "</description><x/>".into())
    );
    let [base, seed, overlay] = ["base.qcow2", "seed.iso", "web-vda"]
        .map(|part| daemon.path("pool").join(daemon.volumes().iter().find(|name| name.contains(part)).unwrap()));
    let seed = String::from_utf8_lossy(&std::fs::read(seed).unwrap()).into_owned();
    assert!(["cidata", "$6$", "127.0.3.9/24"].iter().all(|text| seed.contains(text)) && !seed.contains("hunter2"));
    let described = daemon.virsh(&format!("vol-dumpxml {}", overlay.display()));
    assert!(described.contains(base.to_str().unwrap()) && described.contains(">1073741824<"), "{described}");

    create(&daemon, web).exits(0).says("nothing is changed");
    create(&daemon, "name: db\nimage: cloud.qcow2\ndisk: 63M").exits(4).says("virtual size of 64M");
    create(&daemon, "name: gold\nimage: cloud.qcow2\nas_template: true")
        .exits(0)
        .says("already on the host")
        .never_says("Upload cloud");
    create(&daemon, "name: db\ntemplate: gold").exits(0).says("It runs, and has read");
    assert_eq!((daemon.volumes().len(), daemon.findings()), (7, Vec::new()));
    daemon.pvedeck("stop web --yes").run().exits(0);
    daemon.pvedeck("destroy web --yes").run().exits(0);
    assert!(base.exists() && daemon.volumes().iter().all(|name| !name.starts_with("web")));
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_guest_that_does_not_boot_is_taken_back() {
    let daemon = Daemon::start();
    std::fs::write(daemon.home.path().join("blank.raw"), vec![0; 1 << 20]).unwrap();
    create(&daemon, "name: web\nimage: blank.raw\nboot_timeout: 2s").exits(1).says("it does not boot").says("Removed");
    assert_eq!((daemon.volumes(), daemon.virsh("list --all --name")), (Vec::new(), String::new()));
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn the_wizard_offers_the_hosts_images_and_hides_what_it_lacks() {
    let daemon = Daemon::start();
    daemon.base("pool/cloud.qcow2");
    let mut console = daemon.pvedeck("").on_terminal(80, 24);
    console.wait_for("free").keys("n").wait_for("p:cloud.qcow2").keys("web\r").wait_for("On boot");
    assert!(!console.screen().contains("VMID"), "{}", console.screen());
    console.keys("\r").wait_for("Cores").keys("\t64M\r").wait_for("Bridge").keys("none\r").wait_for("SSH keys");
    console.keys("\r").wait_for("Make the overlay").keys("y").wait_for("It runs, and has read");
    assert_eq!(daemon.virsh("list --name"), "web");
}
