//! What most routes use.

pub use serde_json::{Value, json};

pub use super::call::Call;
pub use super::route::{Outcome, Route, data, route};
pub use crate::sim::Kind;
pub use crate::sim::cluster::config::Properties;
pub use crate::sim::cluster::guest::{At, Guest};
pub use crate::sim::cluster::worker::Worker;
pub use crate::sim::cluster::{Cluster, unix_time};
pub use crate::sim::refusal::{Refusal, Result};
