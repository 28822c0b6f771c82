use pvedeck::sim::{Fault, VM_STOPPED};

use super::{ESC, open};
use crate::support::Lab;

fn found(lab: &Lab, filter: &str) -> Vec<u64> {
    let rows = lab.pvedeck(&format!("list guests -o json {filter}")).run().exits(0).json();
    rows.as_array().unwrap().iter().map(|row| row["vmid"].as_u64().unwrap()).collect()
}

#[test]
fn a_guest_is_found_by_an_address_that_it_reports_or_is_given() {
    let lab = Lab::new();
    lab.sim.set_config(VM_STOPPED, "ipconfig0", "ip=127.9.9.9/8,ip6=::1/128");
    lab.sim.set_config(VM_STOPPED, "net0", "virtio=BC:24:11:AB:CD:EF,bridge=vmbr0");
    assert_eq!(found(&lab, "mac:bc24.11ab.cdef"), [101]);
    assert!(!lab.sim.requests().iter().any(|request| request.path.contains("/agent/")));
    assert_eq!(found(&lab, "ip:127.10.0.101,127.10.0.201,127.9.0.0/16"), [100, 101, 200]);
    lab.pvedeck("list guests ip:web").run().exits(2).says("not an IP address");
}

#[test]
fn a_scan_asks_only_the_guests_that_the_other_terms_leave_and_says_what_it_missed() {
    let lab = Lab::new();
    lab.pvedeck("list guests 104 ip:127.").run().exits(0).says("1 running guest reported no address");
    let requests = lab.sim.requests();
    assert!(requests.iter().all(|request| !request.path.contains("/nodes/") || request.path.contains("/104/")));
    lab.sim.inject(Fault::DeadNode("pve3".into()));
    lab.pvedeck("list guests ip:127.10.0.101").run().exits(0).says("web-01").says("could not be read");
}

#[test]
fn the_console_scans_on_enter() {
    let lab = Lab::new();
    let mut console = open(lab.pvedeck(""));
    console.keys("2/ip:127.10.0.101").wait_for("/ip:127.10.0.101 ").wait_for("enter scan").wait_for("Guests 0 of");
    console.keys("\r").wait_for("Guests 1 of").wait_for("web-01").wait_for("reported no address");
    console.keys(ESC).wait_until_gone("Scanned");
}
