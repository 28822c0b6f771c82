//! Dialogs. They stack, and the one on top has the keyboard.

pub mod actions;
mod editor;
pub mod fixes;
mod form;
mod info;
mod menu;
mod plan;
mod plan_text;
mod quit;
pub mod remote_menu;
pub mod save_spec;
mod secret;
pub mod unfinished;

pub use info::InfoDialog;
pub use menu::{Menu, MenuItem};
pub use plan::PlanDialog;
pub use quit::ConfirmQuit;
pub use secret::SecretPrompt;
