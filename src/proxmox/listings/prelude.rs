//! What most listings use.

pub use std::sync::Arc;

pub use super::Lister;
pub use crate::model::listing::{Cell, Column, Listing, Query, Row, Table};
pub use crate::model::{Group, Result, Target, TargetKind, Text, Tone};
pub use crate::proxmox::cluster::{Cluster, Survey};
