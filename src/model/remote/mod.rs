//! Going into a guest or a node, and the user's own commands.

mod access;
pub mod user_command;

pub use self::access::*;
