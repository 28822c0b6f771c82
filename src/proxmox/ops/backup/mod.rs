mod archive;
mod create;
mod in_place;
mod restore;

pub use self::create::{CREATE, Create};
pub use self::in_place::{BACKUP, RESTORE_IN_PLACE, RestoreInPlace};
pub use self::restore::{RESTORE, Restore};
