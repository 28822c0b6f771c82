//! The runner against a scripted system, with a paused clock.

mod endings;
mod footprint;
mod recovery;
pub mod script;
