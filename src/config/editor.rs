//! Text that is handed to the user's own editor.

use std::io::Write;

use tempfile::NamedTempFile;

use super::read_small_text;
use crate::model::{Error, Program, Result, escaped};

/// A file that only its owner can read, and that is removed unless it is kept.
pub struct Scratch(NamedTempFile);

/// The command that the user has chosen, if any.
pub fn chosen_editor() -> Option<String> {
    ["VISUAL", "EDITOR"].into_iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()))
}

impl Scratch {
    pub fn holding(text: &str) -> Result<Self> {
        let file = tempfile::Builder::new().prefix("pvedeck-").suffix(".conf").tempfile();
        let written = file.and_then(|mut file| file.write_all(text.as_bytes()).map(|()| Self(file)));
        written.map_err(|why| Error::failed(format!("cannot write a file for the editor: {why}")))
    }

    /// The editor's command is split into words as a shell would, but no shell runs it.
    pub fn editor(&self) -> Result<Program> {
        let command = chosen_editor().unwrap_or("vi".into());
        let mut words = shlex::split(&command).unwrap_or_default().into_iter();
        let name = words
            .next()
            .ok_or_else(|| Error::usage(format!("the editor '{}' is not a valid command", escaped(&command))))?;
        Ok(Program::new(name, words.chain([self.0.path().to_string_lossy().into()])))
    }

    pub fn read(&self) -> Result<String> {
        read_small_text(self.0.path()).map_err(|why| Error::usage(format!("the saved file: {why}")))
    }

    /// Leaves the file in place, without a password that was typed into it, and says where.
    pub fn keep(mut self) -> String {
        let is_password = |line: &&str| line.trim_start().to_lowercase().starts_with("cipassword");
        if let Some(text) = self.read().ok().filter(|text| text.lines().any(|line| is_password(&line))) {
            let masked = text.lines().map(|line| if is_password(&line) { "cipassword: **********" } else { line });
            if let Err(why) = std::fs::write(self.0.path(), masked.collect::<Vec<_>>().join("\n") + "\n") {
                return format!("What you wrote holds a password, and cannot be kept without it: {why}");
            }
        }
        self.0.disable_cleanup(true);
        format!("What you wrote is kept in {}", escaped(self.0.path().to_string_lossy()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_file_holds_no_password() {
        let scratch = Scratch::holding("cores: 2\n CIpassword: hunter2\n").unwrap();
        let path = scratch.0.path().to_owned();
        scratch.keep();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "cores: 2\ncipassword: **********\n");
        std::fs::remove_file(path).unwrap();
    }
}
