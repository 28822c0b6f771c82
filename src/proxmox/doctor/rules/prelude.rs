//! What most rules use.

pub use super::Rule;
pub use crate::doctor::{Check, FindingDraft, RuleOutput};
pub use crate::model::{
    AutoFix, DiskRole, Guest, Known, Node, RuleInfo, Severity, ShellCommand, Work, brief, escaped, listed,
};
#[cfg(test)]
pub use crate::proxmox::doctor::facts::fixture::Lab;
pub use crate::proxmox::doctor::facts::{Facts, Need};
pub use crate::proxmox::wire::{Drive, GuestConfig, VolumeId};
