//! Moving guests between nodes, and rebooting a node.

use crate::model::{Group, Operation, Size, StorageMap, TargetKind, Typed, fields};

pub const TO: Typed<String> = Typed::required("to", "The node to move to");
pub const STORAGE: Typed<StorageMap> = Typed::optional(
    "storage",
    "Where local disks go: a storage, or pairs such as local-lvm:tank [default: the same name]",
);
pub const RESTART: Typed<bool> =
    Typed::optional("restart", "Move running containers too, by shutting them down and starting them there");
pub const LIMIT: Typed<Size> = Typed::rare("limit", "The bandwidth limit per second for each guest, such as 100M");

pub const MIGRATE: Operation = Operation::new("migrate", "Migrate", Group::Move, TargetKind::Guest)
    .many()
    .about("Move guests to another node; running VMs move live")
    .fields(fields![TO, STORAGE, RESTART, LIMIT]);

pub const NODES: Typed<Vec<String>> =
    Typed::optional("to", "The nodes to use, separated by commas [default: all others]");
pub const RUNNING_ONLY: Typed<bool> = Typed::optional("running-only", "Leave the guests that are off, as for a reboot");

pub const DRAIN: Operation = Operation::new("drain", "Drain", Group::Move, TargetKind::Node)
    .about("Move a node's guests to the others, by free memory")
    .fields(fields![NODES, RUNNING_ONLY, RESTART, LIMIT]);

pub const UNDRAIN: Operation = Operation::new("undrain", "Move guests back", Group::Move, TargetKind::Node)
    .about("Move back the guests that a drain moved off a node")
    .fields(fields![RESTART, LIMIT]);

pub const FORCE: Typed<bool> =
    Typed::rare("force", "Reboot even if the other nodes lose quorum, Ceph is unhealthy, or these cannot be checked");

pub const REBOOT_NODE: Operation = Operation::new("node-reboot", "Reboot the node", Group::Node, TargetKind::Node)
    .about("Reboot a node, if the cluster can do without it")
    .fields(fields![FORCE]);
