//! Dialogs. They stack, and the one on top has the keyboard.

pub mod actions;
mod editor;
pub mod fixes;
mod form;
mod info;
mod menu;
mod palette;
mod plan;
mod plan_text;
mod quit;
mod secret;
pub mod unfinished;

pub use info::InfoDialog;
pub use menu::{Menu, MenuItem};
pub use palette::Palette;
pub use plan::PlanDialog;
pub use quit::ConfirmQuit;
pub use secret::SecretPrompt;
