//! What most operations use.

pub use std::sync::Arc;

pub use super::op::{Op, begin_with_survey, disk_choices, no_template, running, stopped, unless};
pub use crate::libvirt::client::{Client, writes};
pub use crate::libvirt::host::Host;
pub use crate::libvirt::inspect::InspectedDomain;
pub use crate::libvirt::rpc::Domain;
pub use crate::libvirt::steps::{Call, MakeVolume, Original, Recipe, Redefine, Search, TargetPool, power};
pub use crate::libvirt::survey::{End, Except, Survey};
pub use crate::libvirt::xml::{Definition, Drive, Element, HostPath, Listed, Medium, Volume};
pub use crate::model::{
    Aspect, Choice, Danger, Error, GuestStatus, Mark, Request, Result, Size, StepAbout, Subject, Target, Text, escaped,
    listed,
};
pub use crate::plan::{Context, Plan, Step, Touch, Verification};
