//! Making templates, cloning, and copying templates to other nodes.

pub mod clone;
pub mod convert;
pub mod distribute;

use super::op::Registered;
use crate::model::operations::clone::CLONE;
use crate::model::operations::template;

/// In menu order.
pub const ALL: &[Registered] = &[
    (&template::TEMPLATE, &convert::Template),
    (&CLONE, &clone::CloneGuest),
    (&template::DISTRIBUTE, &distribute::Distribute),
];
