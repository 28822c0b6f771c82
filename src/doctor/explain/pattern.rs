//! A catalogue pattern: a regular expression for one line, compiled only when a text might match it.
//!
//! Patterns see a folded line: lower case, single spaces, and `'` for every kind of quote. `<name>` captures a value
//! of harmless characters. `'<name>'` also matches any other quoted text, without capturing it. Alternatives go in a
//! group or a pattern of their own, because some plain text outside all groups must be there to look for first.

use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;

/// Captures end up in suggested commands, so none may hold a shell's special character or begin like an option.
const PLACEHOLDERS: &[(&str, &str)] = &[
    ("vmid", r"[0-9]{1,9}(?-u:\b)"),
    ("port", "[0-9]{1,5}"),
    ("storage", NAME),
    ("bridge", NAME),
    ("network", NAME),
    ("lock", NAME),
    ("drive", "(?:ide|sata|scsi|virtio|efidisk)[0-9]+"),
    ("privilege", r"[a-z]+(?:\.[a-z]+)+"),
    ("volume", "[a-z0-9][a-z0-9_.:/@+-]*"),
    ("path", "/[a-z0-9_./@-]*"),
];
const NAME: &str = "[a-z0-9][a-z0-9_.-]*";

#[derive(Deserialize)]
#[serde(from = "String")]
pub(super) struct Pattern {
    pub source: String,
    regex: OnceLock<Option<Regex>>,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, regex: OnceLock::new() }
    }
}

impl Pattern {
    /// `None` for an invalid pattern; a test proves that there is none.
    pub fn regex(&self) -> Option<&Regex> {
        self.regex.get_or_init(|| Regex::new(&self.expanded()).ok()).as_ref()
    }

    fn expanded(&self) -> String {
        let mut expanded = self.source.replace(r"\b", r"(?-u:\b)");
        for (name, value) in PLACEHOLDERS {
            let group = format!("(?P<{name}>{value})");
            let quoted = format!("'<{name}>'");
            expanded = if expanded.contains(&quoted) {
                expanded.replace(&quoted, &format!("'(?:{group}|[^']*)'"))
            } else {
                expanded.replace(&format!("<{name}>"), &group)
            };
        }
        expanded
    }

    /// The longest plain text that every match contains; empty if there is none.
    pub fn keyword(&self) -> String {
        let mut runs = Vec::new();
        let mut run = String::new();
        let mut depth = 0_usize;
        let mut chars = self.source.chars();
        while let Some(c) = chars.next() {
            let mut plain = None;
            match c {
                '\\' => plain = chars.next().filter(char::is_ascii_punctuation),
                '(' => depth += 1,
                ')' => depth = depth.saturating_sub(1),
                '[' => _ = chars.find(|&c| c == ']'),
                '<' if chars.clone().next().is_some_and(|c| c.is_ascii_lowercase()) => _ = chars.find(|&c| c == '>'),
                '{' => {
                    run.pop();
                    chars.find(|&c| c == '}');
                }
                '?' | '*' => _ = run.pop(),
                '|' if depth == 0 => return String::new(),
                '|' | '+' | '.' | '^' | '$' => {}
                _ => plain = Some(c),
            }
            match plain {
                Some(c) if depth == 0 => run.push(c),
                _ => runs.push(std::mem::take(&mut run)),
            }
        }
        runs.into_iter().chain([run]).max_by_key(String::len).unwrap_or_default()
    }
}
