use pvedeck::sim::GuestSpec;

use crate::support::Lab;

/// The guest 150 has the address 127.9.0.5, and a tag.
fn lab() -> Lab {
    let lab = Lab::with(|options| (options.guests, options.speed) = (0, 300.0));
    let config = "name: web\ntags: prod\nscsi0: nas:150/vm-150-disk-0.qcow2,size=1G\nide2: nas:150/vm-150-cloudinit.qcow2,media=cdrom
net0: virtio=BC:24:11:00:01:50,bridge=vmbr0\nipconfig0: ip=127.9.0.5/24,gw=127.9.0.7\ndescription: the shop";
    lab.sim.add_guest(GuestSpec::vm(150, config));
    lab
}

fn addresses(lab: &Lab) -> Vec<String> {
    let address = |vmid| {
        lab.setting(vmid, "ipconfig0").split(',').find_map(|part| Some(part.strip_prefix("ip=127.9.0.")?.into()))
    };
    let mut all: Vec<String> = lab.sim.vmids().into_iter().filter_map(address).collect();
    all.sort_by_key(|address| (address.len(), address.clone()));
    all
}

#[test]
fn clones_pass_over_the_addresses_that_are_in_use() {
    let lab = lab();
    for count in [2, 2, 1] {
        lab.pvedeck(&format!("clone 150 --count {count} --yes")).run().exits(0);
    }
    assert_eq!(addresses(&lab), ["5/24", "6/24", "8/24", "9/24", "10/24", "11/24"]);
}

#[test]
fn an_address_that_is_named_must_be_free_also_at_the_question() {
    let lab = lab();
    let node = lab.sim.node_url("pve2").split(['/', ':']).nth(3).unwrap().to_owned();
    for (address, why) in [("127.9.0.5", "150 web already has"), (&node, "the node pve2"), ("127.9.0.7", "its gateway")]
    {
        lab.pvedeck(&format!("clone 150 --ip {address}/24 --yes")).run().exits(4).says(why);
    }
    lab.file("spec.yaml", "{name: a, template: 150}");
    lab.pvedeck("create -f spec.yaml --yes").run().exits(4).says("150 web already has the address 127.9.0.5");
    lab.file("spec.yaml", "{name: a, template: 150, vlan: 7}");
    lab.pvedeck("create -f spec.yaml --dry-run").run().exits(0);
    assert!(lab.writes().is_empty());

    let mut waiting = lab.pvedeck("clone 150 --name a --ip 127.9.0.20/24").on_terminal(160, 60);
    waiting.wait_for("[y/N]");
    lab.pvedeck("clone 150 --name b --ip 127.9.0.20/24 --yes").run().exits(0);
    waiting.keys("y\r").wait_for("b already has the address").exits(4);
}

#[test]
fn of_the_guests_from_one_backup_only_one_passes_for_the_original() {
    let lab = lab();
    lab.pvedeck("backup create 150 --storage nas --yes").run().exits(0);
    let backup = lab.pvedeck("backup list 150 -o json").run().json()[0]["id"].as_str().unwrap().to_owned();
    let restore = |vmid: u32| drop(lab.pvedeck(&format!("backup restore {backup} --vmid {vmid} --yes")).run().exits(0));
    let looks = |vmid| ["name", "tags"].map(|key| lab.setting(vmid, key));
    let nic = lab.setting(150, "net0");
    lab.pvedeck("destroy 150 --yes").run().exits(0);
    restore(160);
    restore(161);
    assert_eq!([looks(160), looks(161)], [["web", "prod"], ["web-restored", ""]]);
    assert!(lab.setting(160, "net0") == nic && lab.setting(161, "net0") != nic);
    assert_eq!(addresses(&lab), ["5/24", "6/24"]);
    assert!(lab.setting(160, "description").starts_with("the shop"));
}
