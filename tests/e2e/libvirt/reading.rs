//! A read changes nothing on the host, so it goes by what the pools have listed.

use super::daemon::Daemon;

#[test]
#[ignore = "needs .ci/libvirt"]
fn no_read_stops_a_pool_whose_folder_is_away() {
    let daemon = Daemon::start();
    daemon.base("pool/web");
    daemon.define_on("web", "pool/web");
    daemon.shell("mv pool away");
    let plans = ["start web", "destroy web", "clone web", "template web", "disk grow web vda 1G", "refresh-pool p"];
    let plans = plans.map(|action| format!("{action} --dry-run"));
    for read in
        ["--read-only doctor", "doctor", "chains", "volume list p"].into_iter().chain(plans.iter().map(String::as_str))
    {
        daemon.pvedeck(read).run();
        assert_eq!(daemon.virsh("pool-list --name"), "p", "{read}");
    }
    assert_eq!(daemon.findings(), ["missing-volume web"]);
    daemon.pvedeck("volume list p").run().says("is not there");
    daemon.shell("mv away pool");
    assert_eq!(daemon.findings(), [""; 0]);
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn files_that_a_pool_has_not_listed_raise_no_alarm_and_can_be_worked_with() {
    let daemon = Daemon::start();
    let unlisted = |name: &str| {
        daemon.shell(&format!("qemu-img create -f qcow2 pool/{name} 8M"));
        daemon.define_on(name, &format!("pool/{name}"));
    };
    unlisted("a");
    let report = daemon.json("doctor");
    assert_eq!(report["findings"], serde_json::json!([]));
    assert!(report["not_checked"].to_string().contains("has not listed"), "{report}");
    assert_eq!(daemon.virsh("vol-list p"), "");
    daemon.run("destroy a").exits(0);
    assert_eq!(daemon.volumes(), [""; 0]);

    unlisted("b");
    daemon.run("disk grow b vda 16M").exits(0);
    unlisted("c");
    daemon.run("clone c").exits(0);
    daemon.shell("qemu-img create -f qcow2 pool/image 8M");
    let spec = "name: new\nimage: p:image\nmemory: 64M\nbridge: none\nstart: false\n";
    daemon.pvedeck("create -f - --yes").run_with_input(spec).exits(0);
    assert!(daemon.shell("qemu-img info pool/new-vda*").contains("backing file format: qcow2"));
    daemon.run("refresh-pool p").exits(0);
    daemon.pvedeck("volume list p").run().says("p:image");

    // The pool still has it down as an overlay.
    daemon.shell("qemu-img rebase -f qcow2 -b '' pool/new-vda*; rm pool/image");
    assert_eq!(daemon.findings(), [""; 0]);
}
