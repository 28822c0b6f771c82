use std::process::Command;

use pvedeck::sim::Fault;
use serde_json::{Value, json};

use super::{IMAGE, KEY, create, lab};

#[test]
#[ignore = "needs xorriso"]
fn another_program_reads_the_seed() {
    let lab = lab();
    lab.file("setup.yaml", "\u{feff}#cloud-config\r\npackages: [vim]\r\n");
    // The seed then stays, to be looked at.
    lab.sim.inject(Fault::RefusedWrite("DELETE".into()));
    let cloud_init = "user: ops, password: 'p\"ä: #', ssh_keys: ~/.ssh/id_ed25519.pub, user_data: setup.yaml, \
        ip: 192.0.2.10/24, gateway: 192.0.2.1, ip6: auto, dns: 192.0.2.53";
    create(&lab, &format!("name: app, node: pve1, {IMAGE}, cloud_init: {{{cloud_init}}}")).run().exits(1);
    let seed = lab.sim.volumes().into_iter().find(|volume| volume.volid.contains("seed-")).unwrap();
    lab.file("seed.iso", lab.sim.file_content("pve1", &seed.volid).unwrap());

    let arguments = "-osirrox on -indev seed.iso -pvd_info -extract / files".split(' ');
    let read = Command::new("xorriso").args(arguments).current_dir(lab.home.path()).output().unwrap();
    assert!(read.status.success(), "{read:?}");
    assert!(String::from_utf8_lossy(&read.stdout).contains("Volume Id    : cidata"), "{read:?}");
    let file = |name: &str| std::fs::read_to_string(lab.home.path().join("files").join(name)).unwrap();
    let after = |first_line: &str, text: &str| -> Value {
        serde_json::from_str(text.strip_prefix(first_line).unwrap()).unwrap()
    };

    let parts = after("#cloud-config-archive\n", &file("user-data"));
    assert!(parts[0]["content"].as_str().unwrap().contains("manual_cache_clean: true"));
    let ours = after("#cloud-config\n", parts[1]["content"].as_str().unwrap());
    let login = [&ours["user"]["name"], &ours["password"], &ours["ssh_authorized_keys"]];
    assert_eq!(login, [&json!("ops"), &json!("p\"ä: #"), &json!([KEY])]);
    assert_eq!(parts[2]["content"], "#cloud-config\npackages: [vim]\n");
    assert_eq!(after("", &file("meta-data"))["local-hostname"], "app");
    assert!(file("vendor-data").starts_with("#!/bin/sh") && file("vendor-data").contains("qemu-guest-agent"));
    let network = after("", &file("network-config"));
    let fixed = json!({"type": "static", "address": "192.0.2.10/24", "gateway": "192.0.2.1"});
    assert_eq!(network["config"][0]["subnets"], json!([fixed, {"type": "ipv6_slaac"}]));
    assert!(lab.setting(124, "net0").to_lowercase().contains(network["config"][0]["mac_address"].as_str().unwrap()));
    assert_eq!(network["config"][1]["address"], json!(["192.0.2.53"]));
}
