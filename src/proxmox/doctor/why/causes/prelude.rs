//! What most checks use.

pub(super) use super::{AT_LIMIT, MIB, Verdict, busiest, bytes, found, ruled_out};
pub use crate::model::{Impact, Known, Task, Text, Work, between, brief, escaped, listed, percent};
pub use crate::proxmox::doctor::why::facts::Facts;
#[cfg(test)]
pub use crate::proxmox::doctor::why::fixture::healthy;
