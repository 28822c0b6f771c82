use std::collections::BTreeSet;
use std::process::ExitStatus;

use parking_lot::Mutex;

use crate::model::{Error, Result, escaped};

/// The environment is the whole process's, and so is this list.
static SECRET_VARIABLES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// From now on, no [`Program`] inherits these variables.
pub fn withhold_from_programs<'a>(variables: impl IntoIterator<Item = &'a str>) {
    SECRET_VARIABLES.lock().extend(variables.into_iter().map(String::from));
}

/// A program on this machine, and what it is given. No shell comes between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub name: String,
    pub arguments: Vec<String>,
    /// Added to our own environment.
    pub variables: Vec<(String, String)>,
}

impl Program {
    pub fn new(name: impl Into<String>, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { name: name.into(), arguments: arguments.into_iter().map(Into::into).collect(), variables: Vec::new() }
    }

    /// Every child process is made here, so that none inherits a secret.
    pub fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.name);
        for name in SECRET_VARIABLES.lock().iter() {
            command.env_remove(name);
        }
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        command
    }

    pub fn cannot_run(&self, why: std::io::Error) -> Error {
        Error::failed(format!("cannot run {}: {why}", escaped(&self.name)))
    }

    pub fn outcome(&self, status: std::io::Result<ExitStatus>) -> Result<()> {
        match status.map_err(|why| self.cannot_run(why))? {
            status if status.success() => Ok(()),
            status => Err(Error::failed(format!("{} ended with {status}", escaped(&self.name)))),
        }
    }
}

/// Splits a command line as a shell would. What only a shell could carry out is refused, not passed on as text.
pub fn words_without_shell(line: &str) -> Result<Vec<String>, String> {
    let (mut quote, mut characters, mut starts_word) = (None, line.chars(), true);
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '|' | '&' | ';' | '<' | '>' | '`' | '$' | '#') if c != '#' || starts_word => {
                return Err(format!(
                    "this does not go through a shell, so '{c}' would do nothing; quote it, or use sh -c '…'"
                ));
            }
            _ => {}
        }
        starts_word = c.is_whitespace();
    }
    shlex::split(line).ok_or_else(|| "a quote is not closed".into())
}
