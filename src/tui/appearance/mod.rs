//! Themes and keymaps: built-in files, and the user's patches over them.

mod ascii;
#[cfg(test)]
mod fuzz;
mod key;
mod keymap;
mod layers;
mod theme;

pub use key::Key;
pub use keymap::{Keymap, Lookup};
pub use theme::Theme;
