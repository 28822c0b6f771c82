//! Putting files on a storage, and deleting volumes.

mod add;
mod delete;

pub use self::add::{Download, Upload};
pub use self::delete::Delete;
