//! What the panes show and what the user asks for. Nothing here does I/O.

mod checksum;
mod detail;
mod error;
mod filter;
mod guest;
mod history;
mod id;
mod image;
mod inventory;
mod mark;
pub mod names;
mod preview;
mod request;
mod shell;
mod task;
mod text;
mod units;

pub use checksum::*;
pub use detail::*;
pub use error::*;
pub use filter::*;
pub use guest::*;
pub use history::*;
pub use id::*;
pub use image::*;
pub use inventory::*;
pub use mark::*;
pub use preview::*;
pub use request::*;
pub use shell::*;
pub use task::*;
pub use text::*;
pub use units::*;
