//! A sick cluster, a sick machine and bad input.

mod answers;
mod disks;
mod failover;
mod hostile;
mod limits;
mod logins;
mod nodes;
mod plans;

use crate::console::ESC;
use crate::support::{Lab, Terminal};

/// The console on its list of guests, with room for a banner.
fn guests(run: crate::support::Pvedeck) -> Terminal {
    let mut console = run.on_terminal(140, 40);
    console.wait_for("web-01").keys("2").wait_for("Guests 40");
    console
}

#[track_caller]
fn keys_answer(console: &mut Terminal) -> &mut Terminal {
    console.keys("3").wait_for("ROOT DISK").keys("2").wait_until_gone("ROOT DISK")
}

/// Renames a guest on pve2 behind the console's back, and waits for it in the list.
#[track_caller]
fn stays_live<'a>(console: &'a mut Terminal, lab: &Lab) -> &'a mut Terminal {
    let name = format!("api-{}", lab.sim.requests().len());
    lab.sim.set_config(107, "name", &name);
    keys_answer(console).wait_for(&name)
}

/// From the whole list of guests to one guest's page.
#[track_caller]
fn open_guest(console: &mut Terminal, vmid: u32) -> &mut Terminal {
    console.keys(&format!("/{vmid}\r")).wait_for("Guests 1 of").keys("\r").wait_for("Summary")
}

#[track_caller]
fn close_guest(console: &mut Terminal) -> &mut Terminal {
    console.keys(ESC).wait_for("Guests 1 of").keys(ESC).wait_for("Guests 40")
}
