//! Putting files on a storage, and deleting volumes.

mod add;
mod delete;

use super::op::Registered;
use crate::model::operations::storage;

/// In menu order.
pub const ALL: &[Registered] =
    &[(&storage::DOWNLOAD, &add::Download), (&storage::UPLOAD, &add::Upload), (&storage::DELETE, &delete::Delete)];
