//! Small values with a syntax of their own, or a safe way of being shown.

mod boxed;
mod checksum;
mod colour;
mod error;
mod id;
mod image;
mod ip;
mod mark;
pub mod names;
mod printed_command;
mod program;
mod shell;
mod storage_map;
mod text;
mod units;
mod urls;

pub(crate) use self::boxed::boxed_trait;
pub use self::checksum::*;
pub use self::colour::*;
pub use self::error::*;
pub use self::id::*;
pub use self::image::*;
pub use self::ip::*;
pub use self::mark::*;
pub use self::printed_command::*;
pub use self::program::*;
pub use self::shell::*;
pub use self::storage_map::*;
pub use self::text::*;
pub use self::units::*;
pub use self::urls::*;
