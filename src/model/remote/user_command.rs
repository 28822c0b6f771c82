//! A program that the user has bound to a key, and how the selection is passed to it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::{Error, Program, Result, Subject, TargetKind, Text, escaped, is_unprintable, listed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserCommand {
    pub name: String,
    pub keys: Vec<String>,
    pub program: String,
    pub arguments: Vec<String>,
    pub on: Vec<TargetKind>,
    /// It takes all the marked guests at once.
    pub many: bool,
    /// What it printed stays in view until Enter is pressed.
    pub pause: bool,
    /// The file and the line, for an error that is found later.
    pub origin: String,
}

/// What is known of a row, by placeholder.
pub type RowFacts = BTreeMap<&'static str, String>;

pub const ADDRESS: &str = "address";
const PLACEHOLDERS: [&str; 9] = ["source", "id", "vmid", "name", "node", "kind", "status", "tags", ADDRESS];

/// Programs that join their arguments into one line, which a shell then reads.
const SHELL_STARTERS: [&str; 8] = ["ssh", "autossh", "pssh", "su", "runuser", "watch", "tmux", "parallel"];

/// `{word}`; or `{{word}}` and `${word}`, which are not ours.
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{(\{[A-Za-z_-]+\})\}|\$\{[A-Za-z_-]+\}|\{([A-Za-z_-]+)\}").expect("it is a constant")
});

pub fn placeholders(word: &str) -> impl Iterator<Item = String> {
    BRACES.captures_iter(word).filter_map(|found| Some(found.get(2)?.as_str().to_lowercase()))
}

pub fn check_placeholders(word: &str) -> Result<(), String> {
    placeholders(word).find(|name| !PLACEHOLDERS.contains(&name.as_str())).map_or(Ok(()), |name| {
        let known = listed(PLACEHOLDERS.map(|name| format!("{{{name}}}")));
        Err(format!("{{{name}}} is not one of {known}; double the braces to pass them on"))
    })
}

pub fn facts_of(subject: Subject<'_>) -> RowFacts {
    let raw = |text: &Text| Some(text.raw().to_owned());
    let word = |word: &str| Some(word.to_owned());
    let facts = match subject {
        Subject::Guest(guest) => vec![
            ("source", raw(guest.id.source.name())),
            ("id", Some(guest.id.key.to_string())),
            ("vmid", guest.id.vmid().map(|vmid| vmid.to_string())),
            ("name", guest.name.as_ref().and_then(raw)),
            ("node", raw(&guest.node)),
            ("kind", word(guest.kind.word())),
            ("status", word(guest.status.word())),
            ("tags", Some(guest.tags.iter().map(Text::raw).collect::<Vec<_>>().join(","))),
        ],
        Subject::Node(node) => vec![
            ("source", raw(node.source.name())),
            ("id", raw(&node.name)),
            ("name", raw(&node.name)),
            ("node", raw(&node.name)),
            ("kind", word("node")),
            ("status", word(node.status.word())),
        ],
        Subject::Storage(storage) => vec![
            ("source", raw(storage.source.name())),
            ("id", raw(&storage.name)),
            ("name", raw(&storage.name)),
            ("node", raw(&storage.node)),
            ("kind", storage.kind.as_ref().and_then(raw)),
            ("status", word(storage.status())),
        ],
        _ => Vec::new(),
    };
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

impl UserCommand {
    pub fn suits(&self, subject: Subject<'_>) -> bool {
        self.on.contains(&subject.kind())
    }

    /// An address costs requests, so it is looked up only for a command that names it.
    pub fn needs_address(&self) -> bool {
        self.arguments.iter().flat_map(|word| placeholders(word)).any(|name| name == ADDRESS)
    }

    /// Where the arguments reach a shell after all, a guest's name must not become a command or several words there.
    fn check_for_shell(&self, rows: &[RowFacts]) -> Result<()> {
        let words = [&self.program].into_iter().chain(&self.arguments);
        let mut programs = words.filter_map(|word| word.rsplit('/').next());
        let Some(starter) = programs.find(|program| SHELL_STARTERS.contains(program)) else { return Ok(()) };
        let names = self.arguments.iter().flat_map(|word| placeholders(word));
        let mut values = names.flat_map(|name| rows.iter().filter_map(move |row| row.get(name.as_str())));
        match values.find(|value| !value.chars().all(|c| c.is_alphanumeric() || "-_.,:/@+".contains(c))) {
            Some(value) => Err(Error::refused(format!(
                "{starter} would hand '{}' to a shell, so it is not passed on",
                escaped(value)
            ))),
            None => Ok(()),
        }
    }

    /// An argument with a placeholder is repeated for each row, and a variable has a line for each.
    pub fn program_for(&self, rows: &[RowFacts]) -> Result<Program> {
        if rows.len() > 1 && !self.many {
            return Err(Error::usage(format!("{} takes one at a time", escaped(&self.name))));
        } else if let Some(odd) = rows.iter().flat_map(BTreeMap::values).find(|value| value.contains(is_unprintable)) {
            return Err(Error::refused(format!(
                "'{}' holds a control character, so it is not passed on",
                escaped(odd)
            )));
        }
        self.check_for_shell(rows)?;
        let mut arguments = Vec::new();
        for word in &self.arguments {
            let copies = if placeholders(word).next().is_some() { rows.len() } else { 1 };
            arguments.extend(rows.iter().take(copies).map(|row| fill(word, row)).collect::<Result<Vec<_>>>()?);
        }
        let variable = |name: &str| {
            let lines: Vec<_> = rows.iter().map(|row| row.get(name).map_or("", String::as_str)).collect();
            (format!("PVEDECK_SELECTED_{}", name.to_uppercase()), lines.join("\n"))
        };
        Ok(Program { variables: PLACEHOLDERS.map(variable).into(), ..Program::new(&self.program, arguments) })
    }
}

fn fill(word: &str, row: &RowFacts) -> Result<String> {
    if let Some(name) = placeholders(word).find(|name| !row.contains_key(name.as_str())) {
        return Err(Error::refused(format!(
            "{} has no {{{name}}}",
            escaped(row.get("id").map_or("it", String::as_str))
        )));
    }
    let filled = BRACES.replace_all(word, |found: &Captures| match (found.get(1), found.get(2)) {
        (Some(doubled), _) => doubled.as_str().to_owned(),
        (_, Some(name)) => row.get(name.as_str().to_lowercase().as_str()).cloned().unwrap_or_default(),
        _ => found[0].to_owned(),
    });
    if filled.starts_with('-') && !word.starts_with('-') {
        return Err(Error::refused(format!(
            "'{}' would be taken for an option, so it is not passed on",
            escaped(filled)
        )));
    }
    Ok(filled.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_one_plain_argument() {
        let filled = |word, name: &str| fill(word, &[("name", name.to_owned()), ("id", "100".into())].into());
        assert_eq!(filled("{Name}/{id}", "a b; $(c) {id}").unwrap(), "a b; $(c) {id}/100");
        assert_eq!(filled("{{name}} ${name} {print $1} {}", "x").unwrap(), "{name} ${name} {print $1} {}");
        assert_eq!(filled("--host={name}", "-x").unwrap(), "--host=-x");
        assert!(filled("{name}", "-rf").is_err());
        assert_eq!(filled("{vmid}", "x").unwrap_err().message, "100 has no {vmid}");
    }

    #[test]
    fn only_a_plain_value_goes_to_a_program_that_starts_a_shell() {
        let run = |program: &str, arguments: &[&str], name: &str| {
            let command = UserCommand {
                name: "test".into(),
                keys: Vec::new(),
                program: program.into(),
                arguments: arguments.iter().map(|word| word.to_string()).collect(),
                on: vec![TargetKind::Guest],
                many: false,
                pause: true,
                origin: String::new(),
            };
            command.program_for(&[[("name", name.to_owned())].into()])
        };
        for name in ["a;reboot", "$(reboot)", "a b", "*"] {
            assert!(run("/usr/bin/ssh", &["kvm1", "{name}"], name).unwrap_err().message.contains("to a shell"));
            assert!(run("sudo", &["ssh", "kvm1", "{name}"], name).is_err());
            assert_eq!(run("ping", &["{name}"], name).unwrap().arguments, [name]);
        }
        assert_eq!(run("ssh", &["{name}"], "web-01.lab").unwrap().arguments, ["web-01.lab"]);
    }
}
