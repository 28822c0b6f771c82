//! Storages, and the volumes on them.

use crate::model::{Checksum, Group, Operation, TargetKind, Typed, fields};

pub const FILE: Typed<String> = Typed::positional("file", "A file on this machine");
pub const URL: Typed<String> = Typed::positional("source", "The URL, which the node fetches");
pub const NAME: Typed<String> =
    Typed::optional("name", "Its name on the storage, whose extension decides the content type [default: its own]");
pub const CHECKSUM: Typed<Checksum> =
    Typed::optional("checksum", "Its MD5, SHA-1 or SHA-2 sum, for the node to verify");

pub const UPLOAD: Operation = Operation::new("volume-upload", "Upload", Group::Storage, TargetKind::Storage)
    .about("Upload an ISO, a container template or a disk image")
    .fields(fields![FILE, NAME, CHECKSUM]);

pub const DOWNLOAD: Operation = Operation::new("volume-download", "Download", Group::Storage, TargetKind::Storage)
    .about("Download an ISO, a container template or a disk image from a URL")
    .fields(fields![URL, NAME, CHECKSUM]);

pub const DELETE: Operation = Operation::new("volume-delete", "Delete a volume", Group::Storage, TargetKind::Volume)
    .many()
    .about("Delete volumes that no guest uses");

pub const START_POOL: Operation = Operation::new("start-pool", "Start pool", Group::Storage, TargetKind::Storage)
    .about("Activate a libvirt storage pool");

pub const REFRESH_POOL: Operation = Operation::new("refresh-pool", "Refresh pool", Group::Storage, TargetKind::Storage)
    .about("Refresh a libvirt storage pool, so that it lists the files that other programs have put there");
