//! Themes and keymaps: built-in files, and the user's patches over them.

#[cfg(test)]
mod any_file;
mod ascii;
mod key;
mod keymap;
mod layers;
mod theme;

pub use key::Key;
pub use keymap::{Keymap, Lookup};
pub use theme::Theme;
