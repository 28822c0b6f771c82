//! Putting files on a storage, and deleting volumes.

mod add;
mod delete;
mod users;

pub use self::add::{Download, Upload};
pub use self::delete::{DELETE, Delete};
pub use self::users::{check_other_guests, needed_by_others};
