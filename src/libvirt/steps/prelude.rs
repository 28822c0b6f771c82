//! What most steps use.

pub use std::sync::Arc;

pub use crate::libvirt::client::{Client, sent, writes};
pub use crate::libvirt::host::Host;
pub use crate::libvirt::rpc::{Domain, VolumeRef};
pub use crate::libvirt::survey::{Except, Survey};
pub use crate::libvirt::xml::{HostPath, Volume};
pub use crate::model::{Danger, Error, Result, Size, StepAbout, Text};
pub use crate::plan::{Context, Made, Permit, Plan, Sent, Step, Touch, Verification};
