use pvedeck::sim::{GuestSpec, HaRule};

use super::servers::with_stand_in;
use crate::support::{Lab, wait_until};

/// Three empty nodes of 128G, and on the first these running VMs, by their GiB of memory.
fn lab_with(guests: &[(u32, u32)]) -> Lab {
    let lab = Lab::with(|options| options.guests = 0);
    for (vmid, memory) in guests {
        let config = format!("name: vm{vmid}\nmemory: {}\nscsi0: local-lvm:vm-{vmid}-disk-0,size=8G", memory * 1024);
        lab.sim.add_guest(GuestSpec::vm(*vmid, &config).running());
    }
    lab
}

fn nodes<const N: usize>(lab: &Lab, guests: [u32; N]) -> [String; N] {
    guests.map(|vmid| lab.guest(vmid).node)
}

#[test]
fn guests_are_placed_by_free_memory_and_those_that_stay_say_why() {
    let lab = lab_with(&[(100, 8), (101, 60), (102, 40), (103, 120), (104, 4)]);
    lab.sim.edit_node("pve2", |node| node.memory = 0.4);
    lab.sim.set_config(104, "ide2", "local:iso/debian-13.1.0-amd64-netinst.iso,media=cdrom");
    lab.sim.add_guest(GuestSpec::container(200, "hostname: dns\nrootfs: local-lvm:vm-200-disk-0,size=1G").running());
    lab.sim.add_guest(GuestSpec::vm(9000, "name: base\ntemplate: 1"));
    let shown = lab.pvedeck("drain pve1 --dry-run").run().exits(4);
    let shown = shown.says("101 vm101  Move it live to pve3, leaving 55G free");
    let shown = shown.says("102 vm102  Move it live to pve2, leaving 37G free").says("100 vm100  Move it live to pve3");
    shown.says("it may use 120G of memory").says("is only on pve1").says("--restart").says("Templates are not moved");
    assert!(lab.writes().is_empty());

    lab.pvedeck("drain pve1 --restart --yes").run().exits(1);
    assert_eq!(nodes(&lab, [100, 101, 102, 103, 104, 9000]), ["pve3", "pve3", "pve2", "pve1", "pve1", "pve1"]);
    assert_ne!(lab.guest(200).node, "pve1");
}

#[test]
fn guests_come_back_after_rolling_drains_unless_moved_by_hand() {
    let lab = lab_with(&[(100, 4), (101, 4), (102, 4)]);
    lab.sim.add_guest(GuestSpec::vm(103, "name: off"));
    lab.sim.add_guest(GuestSpec::vm(104, "name: native").on("pve2"));
    let run = |order: &str| lab.pvedeck(&format!("{order} --yes")).run().exits(0);
    run("undrain pve1").says("nothing to do");
    run("drain pve1 --to pve2 --running-only");
    assert_eq!(nodes(&lab, [100, 101, 102, 103]), ["pve2", "pve2", "pve2", "pve1"]);
    run("migrate 102 --to pve3");
    run("drain pve2 --to pve3");
    run("undrain pve2");
    assert_eq!(nodes(&lab, [100, 101, 102, 104]), ["pve2", "pve2", "pve3", "pve2"]);
    run("undrain pve1");
    assert_eq!(nodes(&lab, [100, 101, 102, 104]), ["pve1", "pve1", "pve3", "pve2"]);
    run("undrain pve1").says("nothing to do");
}

#[test]
fn it_needs_somewhere_to_go_and_every_guest_in_sight() {
    let lab = lab_with(&[(100, 4)]);
    lab.pvedeck("drain pve2 --yes").run().exits(0).says("pve2 has no guest to move");
    lab.pvedeck("drain pve1 --to pve1 --yes").run().exits(4).says("no other node");
    lab.pvedeck("drain pve1 --to pve2,pve7 --yes").run().exits(2).says("there is no node 'pve7'");
    let narrow = lab.sim.add_token("narrow", &[("/vms/100", "PVEVMAdmin")]);
    lab.pvedeck("drain pve1 --yes").env("PVEDECK_TOKEN", narrow).run().exits(4).says("may be hidden");
    assert!(lab.writes().is_empty());
}

#[test]
fn ha_guests_move_by_maintenance_mode_where_there_is_a_shell() {
    let lab = lab_with(&[(100, 4), (101, 4)]);
    lab.sim.set_ha(100, Some("started"));
    let prefers = HaRule::Nodes { guest: 100, nodes: "pve1:2,pve2:1".into(), strict: true };
    lab.sim.edit_cluster(|cluster| cluster.ha_rules.push(prefers));
    let command = "ha-manager crm-command node-maintenance enable pve1";
    lab.pvedeck("drain pve1 --dry-run").run().exits(4).says("HA would at once move 100 to pve1").says(command);

    lab.save_profile("ssh_user = 'root'");
    let over_ssh = |order: &str, enabled| {
        let (ran, arguments) =
            with_stand_in(&lab, "ssh", lab.unconfigured(order), || lab.sim.set_maintenance("pve1", enabled));
        (ran.exits(0), arguments.last().cloned().unwrap_or_default())
    };
    let (ran, sent) = over_ssh("drain pve1 --yes", true);
    ran.says("100 vm100 is on pve2");
    assert_eq!((&*sent, lab.writes().len()), (command, 1));
    assert_ne!(lab.guest(101).node, "pve1");
    lab.pvedeck("migrate 100 --to pve1 --yes").run().exits(4).says("pve1 is in HA's maintenance mode");

    assert_eq!(over_ssh("undrain pve1 --yes", false).1, command.replace("enable", "disable"));
    wait_until("both are back", || nodes(&lab, [100, 101]) == ["pve1", "pve1"]);
}
