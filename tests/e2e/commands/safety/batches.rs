//! A batch's own entry in the history.

use pvedeck::sim::GuestSpec;
use serde_json::json;

use super::{kill_at, unfinished};
use crate::support::Lab;

const GUESTS: [u32; 7] = [100, 101, 102, 103, 104, 105, 106];

/// Stopped VMs on the first of three empty nodes.
fn lab() -> Lab {
    let lab = Lab::with(|options| (options.guests, options.speed) = (0, 300.0));
    for vmid in GUESTS {
        lab.sim.add_guest(GuestSpec::vm(vmid, &format!("name: vm{vmid}")));
    }
    lab
}

#[test]
fn a_killed_bulk_destroy_is_resumed_and_spares_a_guests_successor() {
    let lab = lab();
    kill_at(&lab, lab.pvedeck("destroy 100 101 102 103 104 105 106 --yes"), |_| true);
    lab.sim.replace_guest(106);
    let id = unfinished(&lab).unwrap();
    lab.pvedeck("list nodes").run().exits(0).says("\"Destroy: 7 guests\" is unfinished").never_says("--undo");
    lab.pvedeck(&format!("history --undo {id} --yes")).run().exits(4).says("cannot be undone as a whole");
    lab.pvedeck(&format!("history --resume {id}")).run().exits(4).says("no terminal to ask on");
    lab.pvedeck(&format!("history --resume {id} --yes")).run().exits(1).says("replaced by another guest");
    assert_eq!([104, 105, 106].map(|vmid| lab.sim.guest(vmid).is_some()), [false, false, true]);
    assert_eq!(unfinished(&lab), None);
}

#[test]
fn a_killed_drain_is_resumed_and_undrained_whole() {
    let lab = lab();
    kill_at(&lab, lab.pvedeck("drain pve1 --to pve2 --yes"), |_| true);
    lab.pvedeck(&format!("history --resume {} --yes", unfinished(&lab).unwrap())).run().exits(0);
    assert_eq!(GUESTS.map(|vmid| lab.guest(vmid).node), ["pve2"; 7]);
    lab.pvedeck("undrain pve1 --yes").run().exits(0);
    assert_eq!(GUESTS.map(|vmid| lab.guest(vmid).node), ["pve1"; 7]);
}

#[test]
fn a_guest_whose_trail_of_drains_is_broken_by_a_migration_stays() {
    let lab = lab();
    for command in ["drain pve1 --to pve2", "migrate 100 --to pve3", "drain pve3 --to pve2", "undrain pve1"] {
        lab.pvedeck(&format!("{command} --yes")).run().exits(0);
    }
    assert_eq!([100, 101].map(|vmid| lab.guest(vmid).node), ["pve2", "pve1"]);
}

#[test]
fn a_drain_by_the_first_release_is_undrained() {
    let lab = lab();
    lab.save_profile("");
    let run = |command: &str| lab.unconfigured(command).run().exits(0);
    run("migrate 100 101 102 --to pve2 --yes");
    // Later than the migrations that put the guests where these entries say they went.
    let drained = json!({"to": "pve2", "drained-from": "pve1", "leaves-free": "1000"});
    let returned = json!({"to": "pve1", "returns": "true"});
    let moves = [(100, &drained, "done"), (101, &drained, "failed"), (102, &drained, "done"), (102, &returned, "done")];
    for (second, (vmid, values, outcome)) in moves.into_iter().enumerate() {
        let began = format!("2999-01-01T00:00:0{second}Z");
        let request = json!({
            "operation": "migrate", "target": {"guest": {"source": "lab", "key": {"vmid": vmid}}}, "values": values,
            "part": {"label": "a guest", "in_turn": false},
        });
        let header = json!({
            "format": 1, "addresses": [format!("{}/api2/json", lab.sim.url())], "began": began, "title": "Migrate",
            "request": request, "resume": null,
        });
        let end = json!({"at": began, "outcome": outcome, "error": null, "settled": true});
        let state = json!({"step": "Move it", "task": null, "made": [], "kept": 0, "end": end});
        lab.file(&format!(".local/state/pvedeck/journal/old-{second}.jsonl"), format!("{header}\n{state}\n"));
    }
    run("undrain pve1 --yes");
    assert_eq!([100, 101, 102].map(|vmid| lab.guest(vmid).node), ["pve1", "pve2", "pve2"]);
}
