//! Troubleshooting: the Doctor screen and the Problems pane, and the words for findings and failures.

mod draw;
mod findings;
mod status;
pub mod text;
mod why;

pub use findings::Findings;
pub use status::{counts, unscanned};
pub use why::open as open_why;
