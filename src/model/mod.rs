//! What the front ends show and what the user asks for. Nothing here talks to a server.

mod doctor;
mod filter;
mod inventory;
mod listings;
pub mod operations;
mod plans;
mod remote;
mod spec;
mod values;

pub use self::doctor::*;
pub use self::filter::*;
pub use self::inventory::*;
pub use self::listings::*;
pub use self::operations::field::*;
pub use self::operations::group::*;
pub use self::operations::operation::*;
pub use self::plans::*;
pub use self::remote::*;
pub use self::spec::*;
pub use self::values::*;
