//! A VM's CD drives.

use crate::model::{Group, Operation, TargetKind, Typed, fields};

pub const ISO: Typed<String> = Typed::positional("iso", "A volume, such as local:iso/debian.iso");
pub const DRIVE: Typed<String> = Typed::rare("drive", "The drive, such as ide2 [default: its first, or a new one]");

pub const INSERT: Operation = Operation::new("insert", "Insert CD", Group::Disks, TargetKind::Guest)
    .about("Put an ISO in a VM's CD drive, adding a drive if it has none")
    .fields(fields![ISO, DRIVE]);

pub const DRIVES: Typed<Vec<String>> =
    Typed::rare("drive", "The drives to empty, such as ide2; on libvirt sda [default: every CD drive]");

pub const EJECT: Operation = Operation::new("eject", "Eject CD", Group::Disks, TargetKind::Guest)
    .many()
    .about("Empty VMs' CD drives; the ISOs and cloud-init drives are left alone")
    .fields(fields![DRIVES]);
