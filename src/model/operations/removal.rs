//! Removing guests.

use crate::model::{Group, Operation, TargetKind};

pub const DESTROY: Operation = Operation::new("destroy", "Destroy", Group::Remove, TargetKind::Guest)
    .many()
    .about("Destroy stopped guests, with their disks and snapshots");

pub const REMOVE_HUSK: Operation = Operation::new("remove-husk", "Remove husk", Group::Repair, TargetKind::Guest)
    .about("Remove the empty VM that an interrupted create left, with the volumes that it made");
