//! The commands that describe pvedeck itself: to a shell, to `man`, and to an editor.

use std::io;
use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use super::args::definition;
use super::output::{self, say};
use crate::config::Settings;
use crate::model::{Error, Result, Spec, escaped};

#[derive(Subcommand)]
pub enum Reference {
    /// Print the completions for a shell
    Completions {
        /// The shell
        #[arg(value_enum, ignore_case = true)]
        shell: Shell,
    },
    /// Print the man page
    Man {
        /// Write it to this folder instead, with a page for each command
        #[arg(long, value_name = "FOLDER")]
        to: Option<PathBuf>,
    },
    /// Print the JSON Schema of the config file or of a spec
    Schema {
        /// The kind of file
        #[arg(value_enum, ignore_case = true)]
        of: Schema,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    Config,
    Spec,
}

/// `--help` lists most commands by group, so they are hidden from clap's own list.
pub(super) fn every_command() -> clap::Command {
    definition().mut_subcommands(|command| command.hide(false)).disable_help_subcommand(true)
}

impl Reference {
    pub fn run(&self) -> Result<()> {
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => clap_complete::generate(*shell, &mut every_command(), "pvedeck", &mut text),
            Self::Man { to: None } => Man::new(every_command()).render(&mut text).map_err(cannot("the man page"))?,
            Self::Man { to: Some(folder) } => {
                let written =
                    std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(every_command(), folder));
                return written.map_err(cannot(&format!("to {}", escaped(folder.to_string_lossy()))));
            }
            Self::Schema { of } => {
                output::json(&match of {
                    Schema::Config => Settings::schema(),
                    Schema::Spec => Spec::schema(),
                });
                return Ok(());
            }
        }
        say(String::from_utf8_lossy(&text).trim_end());
        Ok(())
    }
}

fn cannot(what: &str) -> impl Fn(io::Error) -> Error {
    move |why| Error::failed(format!("cannot write {what}: {why}"))
}
