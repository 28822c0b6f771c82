//! Commands that are printed to be pasted.

use std::path::PathBuf;

use crate::model::{Field, Request, ShellCommand, SourceId, spelling};
use crate::service;

/// The flags that chose the cluster. Without them, a pasted command would go to the default one, where the same VMID
/// is another guest.
#[derive(Default)]
pub struct Via {
    pub config: Option<PathBuf>,
    pub url: Option<String>,
    pub names_profiles: bool,
    pub demo: bool,
}

impl Via {
    pub fn aimed(&self, command: ShellCommand, source: &SourceId) -> ShellCommand {
        let command = self.config.iter().fold(command, |command, file| command.option("config", file.display()));
        match &self.url {
            Some(url) => command.option("url", url),
            None if self.names_profiles => command.option("profile", source),
            None if self.demo => command.arg("--demo"),
            None => command,
        }
    }

    /// A required value that is still to be chosen stands in capitals.
    pub fn command_of(&self, request: &Request) -> Option<ShellCommand> {
        let operation = service::operations().find(|operation| operation.id == request.operation)?;
        let (noun, verb) = spelling(operation.id);
        let command = noun.iter().fold(ShellCommand::new("pvedeck"), |command, noun| command.arg(noun.name)).arg(verb);
        let command = request.target.argument().into_iter().fold(command, ShellCommand::arg);
        let value = |field: &Field| {
            request.text(field).map(String::from).or(field.is_required().then(|| field.name.to_uppercase()))
        };
        let given = operation.fields.iter().filter_map(|field| Some((field, value(field)?)));
        let command = given.fold(command, |command, (field, value)| field.append_to(command, &value));
        Some(self.aimed(command, request.target.source()))
    }
}
