use std::path::PathBuf;

/// How the console looks and which keys it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Appearance {
    /// The name of a built-in theme, or of a file in `themes/` of the config folder.
    pub theme: String,
    /// The name of a built-in keymap, or of a file in `keymaps/` of the config folder.
    pub keymap: String,
    /// Draw with ASCII alone.
    pub ascii: bool,
    /// Off when `NO_COLOR` is set.
    pub colour: bool,
    pub mouse: bool,
    /// The folder of the config file.
    pub folder: PathBuf,
}
