//! What most operations use.

pub use std::sync::Arc;
pub use std::time::Duration;

pub use super::op::{Op, Registered, permitted, unless, unlocked};
pub use crate::model::{
    Choice, Danger, DiskRole, Error, Guest, GuestKind, GuestStatus, Lock, Request, Result, Size, StepAbout, Subject,
    Target, Text, escaped, listed,
};
pub use crate::plan::{Context, Permit, Plan, Sent, Step, Verification};
pub use crate::proxmox::client::{Client, GuestLocation, Write};
pub use crate::proxmox::cluster::access::Access;
pub use crate::proxmox::cluster::{Cluster, Survey};
pub use crate::proxmox::preflight::guest::{Inspected, Needs, guest_of, inspect};
pub use crate::proxmox::steps::{NewGuest, WriteAndVerify};
pub use crate::proxmox::wire::{GuestConfig, Properties, VolumeId};
