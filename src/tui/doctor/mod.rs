//! Troubleshooting: the Doctor screen, the Problems pane, and `why`.

mod draw;
mod findings;
mod why;

pub use findings::Findings;
pub use why::open as open_why;
