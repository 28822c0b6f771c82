//! What most operations use.

pub use std::sync::Arc;

pub use super::op::{Op, no_template};
pub use crate::libvirt::host::Host;
pub use crate::libvirt::inspect::InspectedDomain;
pub use crate::libvirt::rpc::Domain;
pub use crate::libvirt::steps::{Call, Redefine, TargetPool};
pub use crate::libvirt::survey::Survey;
pub use crate::libvirt::xml::{Definition, HostPath, Medium};
pub use crate::model::{Choice, Danger, Error, GuestStatus, Request, Result, StepAbout, Subject, Text, escaped};
pub use crate::plan::{Plan, Verification};
