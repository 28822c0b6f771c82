//! `docs/commands.md` is written from the definition of the command line.

use clap::{Arg, Command};

use super::reference::every_command;
use crate::model::listed;

const INTRO: &str = "# Commands

This page is generated from the command line's definition. [Scripting](scripting.md) has the filters, exit codes and JSON.
";

fn spelt(argument: &Arg) -> String {
    let name = argument.get_value_names().and_then(<[_]>::first).map(ToString::to_string);
    let name = name.unwrap_or(argument.get_id().as_str().to_uppercase());
    let more = if argument.get_num_args().is_some_and(|count| count.max_values() > 1) { "…" } else { "" };
    match argument.get_long() {
        Some(long) if argument.get_action().takes_values() => format!("--{long} {name}"),
        Some(long) => format!("--{long}"),
        None => format!("{name}{more}"),
    }
}

fn table(arguments: &[&Arg]) -> String {
    let row = |argument: &&Arg| {
        let short = argument.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
        let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
        let words = argument.get_possible_values();
        if argument.get_action().takes_values() && !words.is_empty() {
            help += &format!(": {}", listed(words.iter().map(|word| format!("`{}`", word.get_name()))));
        }
        format!("{short}`{}`\t{}", spelt(argument), help.trim_start_matches(": ")).replace('|', "\\|")
    };
    let rows: String = arguments.iter().map(row).map(|row| format!("| {} |\n", row.replace('\t', " | "))).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn arguments_of(command: &Command, global: bool) -> Vec<&Arg> {
    let is_ours = |argument: &&Arg| !["help", "version"].contains(&argument.get_id().as_str());
    command.get_arguments().filter(is_ours).filter(|argument| argument.is_global_set() == global).collect()
}

fn section(command: &Command, lead: &str) -> String {
    let name = format!("{lead}{}", command.get_name());
    if command.has_subcommands() {
        return command.get_subcommands().map(|verb| section(verb, &format!("{name} "))).collect();
    }
    let arguments = arguments_of(command, false);
    let shown = |argument: &&Arg| match argument.is_required_set() {
        true => Some(format!(" {}", spelt(argument))),
        false => argument.is_positional().then(|| format!(" [{}]", spelt(argument))),
    };
    let usage: String = arguments.iter().filter_map(shown).collect();
    let about = command.get_about().expect("every command says what it does");
    format!("\n## {name}\n\n`pvedeck {name}{usage}`: {about}.\n{}", table(&arguments))
}

#[test]
fn the_command_reference_is_current() {
    let mut root = every_command();
    root.build();
    let mut commands: Vec<_> = root.get_subcommands().collect();
    commands.sort_by_key(|command| command.get_name());
    let sections: String = commands.into_iter().map(|command| section(command, "")).collect();
    let global = table(&arguments_of(&root, true));
    let text =
        format!("{INTRO}\n## Options of every command\n\nThese go before or after the command.\n{global}{sections}");
    crate::generated::check("docs/commands.md", &text);
}
