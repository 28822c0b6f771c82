//! What most checks use.

#[cfg(test)]
pub use {
    crate::model::TaskState,
    crate::proxmox::doctor::why::fixture::{healthy, wire},
    serde_json::json,
};

pub(super) use super::{AT_LIMIT, MIB, Verdict, busiest, bytes, found, ruled_out};
pub use crate::model::{Impact, Known, Task, Text, Work, between, brief, escaped, listed, percent};
pub use crate::proxmox::doctor::why::facts::Facts;
