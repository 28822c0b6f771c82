//! Starting, stopping and pausing guests.

use std::time::Duration;

use crate::model::{Group, Operation, TargetKind, Typed, fields};

pub const GRACE: Typed<Duration> =
    Typed::rare("grace", "How long the guest has to shut down [default: its own startup setting, or 3m]");
pub const STORAGE: Typed<String> =
    Typed::rare("storage", "The storage for the saved memory [default: the storage of its disks]");

pub const START: Operation = Operation::new("start", "Start", Group::Power, TargetKind::Guest)
    .many()
    .about("Start guests, or wake hibernated ones");

pub const SHUTDOWN: Operation = Operation::new("shutdown", "Shut down", Group::Power, TargetKind::Guest)
    .many()
    .about("Ask guests to shut down cleanly")
    .fields(fields![GRACE]);

pub const REBOOT: Operation = Operation::new("reboot", "Reboot", Group::Power, TargetKind::Guest)
    .many()
    .about("Reboot guests through their agent, or else with ACPI, and wait until they are back")
    .fields(fields![GRACE]);

pub const STOP: Operation = Operation::new("stop", "Stop", Group::Power, TargetKind::Guest)
    .many()
    .about("Cut guests' power, first aborting a shutdown or reboot that hangs")
    .urgent();

pub const PAUSE: Operation = Operation::new("pause", "Pause", Group::Power, TargetKind::Guest)
    .many()
    .about("Halt VMs where they are, keeping their memory on the node");

pub const RESUME: Operation = Operation::new("resume", "Resume", Group::Power, TargetKind::Guest)
    .many()
    .about("Resume VMs that are paused, hibernated or frozen on an I/O error");

pub const HIBERNATE: Operation = Operation::new("hibernate", "Hibernate", Group::Power, TargetKind::Guest)
    .many()
    .about("Save VMs' memory to disk and turn them off; starting wakes them")
    .fields(fields![STORAGE]);

pub const RESET: Operation = Operation::new("reset", "Reset", Group::Power, TargetKind::Guest)
    .many()
    .about("Press VMs' reset button, without shutting them down");
