//! What most routes use.

pub use serde_json::{Value, json};

pub use super::call::Call;
pub use super::route::{Outcome, Route, data, extend, guest_task, later, page, present, route, rows};
pub use crate::sim::cluster::access::ROOT;
pub use crate::sim::cluster::config::{Config, Properties, family, is_drive, is_unused, list, sha1};
pub use crate::sim::cluster::disks::Target;
pub use crate::sim::cluster::guest::{At, Guest};
pub use crate::sim::cluster::volume::{self, Volume};
pub use crate::sim::cluster::worker::Worker;
pub use crate::sim::cluster::{Cluster, ENTRY, unix_time};
pub use crate::sim::refusal::{Refusal, Result};
pub use crate::sim::spec::named_format;
pub use crate::sim::{Fault, GIB, Kind, MIB, StorageKind};
