//! Removing guests.

use crate::model::{Group, Operation, Takes};

pub const DESTROY: Operation = Operation::new("destroy", "Destroy", Group::Remove, Takes::Guests)
    .about("Destroy stopped guests, with their disks and snapshots");

pub const REMOVE_HUSK: Operation = Operation::new("remove-husk", "Remove husk", Group::Repair, Takes::OneGuest)
    .about("Remove the empty VM that an interrupted create left, with the volumes that it made");
