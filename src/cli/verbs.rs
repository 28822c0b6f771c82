//! Where the commands of operations and listings stand: under their nouns, and by group in `--help`.

use clap::{ArgMatches, Command};

use super::output::wrapped;
use crate::model::{Group, listed, spelling};

/// A command that is made from data.
pub struct GeneratedCommand {
    pub id: &'static str,
    pub group: Group,
    pub command: Command,
}

/// A command that bears the last word of this id.
pub fn named(id: &'static str) -> Command {
    Command::new(spelling(id).1)
}

pub fn attach(mut root: Command, made: Vec<GeneratedCommand>) -> Command {
    let groups: String = Group::ALL.iter().filter_map(|group| help_line(*group, &made)).collect();
    for GeneratedCommand { id, command, .. } in made {
        root = match spelling(id).0 {
            None => root.subcommand(command.hide(true)),
            Some(noun) if root.find_subcommand(noun.name).is_some() => {
                root.mut_subcommand(noun.name, |parent| parent.subcommand(command))
            }
            Some(noun) => {
                let parent = Command::new(noun.name).about(noun.about).hide(true);
                root.subcommand(parent.subcommand_required(true).arg_required_else_help(true).subcommand(command))
            }
        };
    }
    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\nCommands:\n{{subcommands}}\n\n\
         More commands, each with its own --help:\n{groups}\nOptions of every command:\n{{options}}{{after-help}}"
    ))
}

/// Such as `Edit  set, tag add|remove`.
fn help_line(group: Group, made: &[GeneratedCommand]) -> Option<String> {
    let mut entries: Vec<(Option<&str>, Vec<&str>)> = Vec::new();
    for (noun, verb) in made.iter().filter(|made| made.group == group).map(|made| spelling(made.id)) {
        let noun = noun.map(|noun| noun.name);
        match entries.iter_mut().find(|entry| noun.is_some() && entry.0 == noun) {
            Some((_, verbs)) => verbs.push(verb),
            None => entries.push((noun, vec![verb])),
        }
    }
    // A no-break space keeps a noun on one line with its verbs.
    let words =
        entries.iter().map(|(noun, verbs)| noun.map_or(String::new(), |it| format!("{it}\u{a0}")) + &verbs.join("|"));
    let (first, rest) = (format!("  {:<11}", group.title()), " ".repeat(13));
    (!entries.is_empty()).then(|| wrapped(&listed(words), 80, &first, &rest) + "\n")
}

/// The arguments of the command with this id, if that is the one which was typed.
pub fn given<'a>(id: &'static str, matches: &'a ArgMatches) -> Option<&'a ArgMatches> {
    let (noun, verb) = spelling(id);
    let below = |matches: &'a ArgMatches, word| {
        matches.subcommand().filter(|(typed, _)| *typed == word).map(|(_, given)| given)
    };
    below(noun.map_or(Some(matches), |noun| below(matches, noun.name))?, verb)
}
