//! A copy shares nothing with its source, and is never less secret.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::daemon::Daemon;
use super::guests::{GREETING, drive};
use crate::support::wait_until;

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_clone_runs_beside_its_source_on_files_sockets_and_numbers_of_its_own() {
    let daemon = Daemon::start();
    let [log, socket, display] =
        ["port.log", "port.sock", "vnc.sock"].map(|name| daemon.path(name).display().to_string());
    let devices = drive("vda", &daemon.base("pool/web"), "qcow2", "<serial>SERIAL-1</serial>")
        + &format!(
            "<parallel type='unix'><source mode='bind' path='{socket}'/><log file='{log}'/></parallel>\
             <graphics type='vnc' socket='{display}'/>"
        );
    daemon.define("web", &devices);
    daemon.virsh("start web");
    daemon.await_output("web", GREETING);
    daemon.virsh("destroy web");
    daemon.file("web", "the source's log");
    daemon.run("clone web --name copy").exits(0).says("new serial numbers");
    daemon.run("start copy").exits(0);
    daemon.await_output(&format!("{}-web", &daemon.virsh("domuuid copy")[..8]), GREETING);
    assert_eq!(daemon.serial_output("web"), "the source's log");
    let xml = daemon.virsh("dumpxml copy");
    assert!([&log, &socket, &display, "SERIAL-1"].iter().all(|own| !xml.contains(own)), "{xml}");

    // This one is only defined, since the host may lack vsock, and no test opens a port.
    let scsi = drive("sda", &daemon.base("pool/db"), "qcow2", "<wwn>5000c50015ea71ad</wwn>").replace("virtio", "scsi");
    let rest = "<vsock model='virtio'><cid auto='no' address='4711'/></vsock><graphics type='vnc' port='5977'/>\
        <parallel type='tcp'><source mode='bind' host='127.0.0.1' service='4555'/></parallel>\
        <interface type='user'><mac address='52:54:00:aa:aa:01'/></interface>\
        <interface type='user'><mac address='52:54:00:aa:aa:02'/></interface>";
    daemon.define("db", &(scsi + rest));
    daemon.run("clone db --name db2").exits(0);
    let xml = daemon.virsh("dumpxml db2");
    assert!(
        ["5000c50015ea71ad", "'4711'", "'5977'", "'4555'", "aa:aa:0"].iter().all(|own| !xml.contains(own)),
        "{xml}"
    );

    daemon.define("node", &drive("vda", &daemon.file("pool/quorum", [0; 512]), "raw", "<shareable/>"));
    daemon.run("clone node").exits(4).says("would share the shareable disk vda");
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn an_encrypted_disk_is_never_copied_or_overlaid_in_the_clear() {
    let daemon = Daemon::start();
    for (file, options) in [
        ("raw", "-f luks -o key-secret=key,iter-time=1"),
        ("qcow2", "-f qcow2 -o encrypt.format=luks,encrypt.key-secret=key,encrypt.iter-time=1"),
    ] {
        let create = format!("qemu-img create -q --object secret,id=key,data=sesame {options} pool/{file} 8M");
        // It gives up whenever its timing of the key derivation reads zero.
        wait_until("qemu-img makes it", || daemon.shell(&format!("{create} || echo failed")).is_empty());
    }
    daemon.shell("qemu-img create -u -f qcow2 -F qcow2 -b qcow2 pool/overlay 8M");
    let uuid = "0a81f5b2-8403-7b23-c8d6-21ccc2f80d6f";
    let usage = format!("<usage type='volume'><volume>{}</volume></usage>", daemon.path("pool/raw").display());
    daemon.virsh_with("secret-define", &format!("<secret><uuid>{uuid}</uuid>{usage}</secret>"));
    daemon.virsh(&format!("secret-set-value {uuid} --plain --file {}", daemon.file("key", "sesame").display()));
    let encryption = format!("<encryption format='luks'><secret type='passphrase' uuid='{uuid}'/></encryption>");
    daemon.define("vault", &drive("vda", &daemon.path("pool/raw"), "raw", &encryption));
    daemon.define_on("above", "pool/overlay");
    daemon.define("other", "");
    let before = daemon.volumes();
    // First while only a search shows what the files are, and then once the pool has listed them.
    for _ in 0..2 {
        for action in [
            "clone vault",
            "template vault",
            "clone above",
            "template above",
            "import-disk other p:raw --storage p",
            "import-disk other p:qcow2 --storage p",
        ] {
            assert_ne!(daemon.run(action).says("it is encrypted").code, Some(0));
        }
        let spec = "name: new\nimage: p:qcow2\nmemory: 64M\nbridge: none\n";
        daemon.pvedeck("create -f - --yes").run_with_input(spec).exits(4).says("it is encrypted");
        daemon.virsh("pool-refresh p");
    }
    daemon.run("replace-disk above --disk vda").exits(4).says("it is encrypted");
    assert_eq!(daemon.volumes(), before);
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn a_fixed_address_goes_to_one_guest_of_a_network() {
    let daemon = Daemon::start();
    daemon.define("gold", "<interface type='bridge'><source bridge='absent0'/></interface>");
    daemon.run("clone gold --name one --storage p --ip 192.0.2.5/24").exits(0);
    daemon.run("clone gold --name two --storage p --ip 192.0.2.5/24").exits(4).says("one has the address 192.0.2.5");
    daemon.run("clone gold --name two --storage p --ip 192.0.2.50/24").exits(0);
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn an_image_that_has_changed_at_its_url_is_fetched_again() {
    let daemon = Daemon::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/latest.raw", listener.local_addr().unwrap());
    let image = daemon.home.path().join("served");
    let served = image.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let body = std::fs::read(&served).unwrap();
            let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            drop(client.write_all(&[head.as_bytes(), &body].concat()));
        }
    });
    for (name, content, bases) in [("a", 1, 1), ("b", 1, 1), ("c", 2, 2)] {
        std::fs::write(&image, [content; 4096]).unwrap();
        let spec = format!("name: {name}\nimage: {url}\nmemory: 64M\nbridge: none\nstart: false\n");
        daemon.pvedeck("create -f - --yes").run_with_input(spec).exits(0);
        assert_eq!(daemon.volumes().iter().filter(|name| name.ends_with(".base.qcow2")).count(), bases);
    }
}
