//! Making templates, and copying them to other nodes.

use crate::model::names::vmid;
use crate::model::{Group, Operation, TargetKind, Typed, fields};

pub const DELETE_SNAPSHOTS: Typed<bool> =
    Typed::rare("delete-snapshots", "Delete the guest's snapshots, which a template cannot have");

pub const TEMPLATE: Operation = Operation::new("template", "Convert to template", Group::Templates, TargetKind::Guest)
    .many()
    .about("Convert guests to templates, or repair ones that are only flagged as such")
    .fields(fields![DELETE_SNAPSHOTS]);

pub const STORAGE: Typed<String> = Typed::required("storage", "The storage for each node's copy");
pub const NODES: Typed<Vec<String>> = Typed::optional("nodes", "The nodes, separated by commas [default: all]");
pub const REFRESH: Typed<bool> = Typed::optional("refresh", "Replace outdated copies, keeping their VMIDs");
pub const VMID: Typed<u32> =
    Typed::optional("vmid", "New copies get free VMIDs from this one on [default: the template's]").parsed_by(vmid);

pub const DISTRIBUTE: Operation = Operation::new("distribute", "Distribute", Group::Templates, TargetKind::Guest)
    .about("Keep a copy of a template on every node, so that each can make linked clones")
    .fields(fields![STORAGE, NODES, REFRESH, VMID]);
