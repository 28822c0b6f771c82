//! The console. One `App` owns the state; events go in, effects come out, and `runtime` does the I/O.

mod app;
mod command;
mod doctor;
mod event;
mod look;
mod overlays;
mod pages;
mod panes;
mod reach;
mod runtime;
mod state;
#[cfg(test)]
mod tests;
mod view;
mod welcome;
mod widgets;
mod wizard;

pub use runtime::{Console, Opener};
pub use welcome::Welcome;
