//! What is found out once a plan has ended: why it failed, and whether its fix held.

use crate::model::Finding;
use crate::service::{Explained, RecheckResult};

#[derive(Default)]
pub enum Answer<T> {
    #[default]
    NotAsked,
    Waiting,
    Ready(T),
}

#[derive(Default)]
pub struct FollowUp {
    /// What the plan is meant to fix.
    pub finding: Option<Finding>,
    pub recheck: Answer<RecheckResult>,
    pub explained: Answer<Box<Explained>>,
}
