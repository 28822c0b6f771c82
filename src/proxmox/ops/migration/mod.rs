//! Moving guests between nodes, and rebooting a node.

pub mod drain;
pub mod migrate;
pub mod reboot_node;

use super::op::Registered;
use crate::model::operations::migration;

/// In menu order.
pub const ALL: &[Registered] = &[
    (&migration::MIGRATE, &migrate::Migrate),
    (&migration::DRAIN, &drain::Drain),
    (&migration::UNDRAIN, &drain::Undrain),
    (&migration::REBOOT_NODE, &reboot_node::RebootNode),
];
