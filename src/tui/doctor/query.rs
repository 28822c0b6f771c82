//! The filter of findings: words to find in them, and the lists' own keys for what they are about.

use std::str::FromStr;

use crate::model::{Concern, Filter, Finding, Inventory, RowKind, Subject};

#[derive(Default)]
pub struct Query {
    /// In lower case, each with whether it must be there or must not.
    words: Vec<(String, bool)>,
    keys: Filter,
}

impl FromStr for Query {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (keys, words): (Vec<_>, Vec<_>) =
            text.split_whitespace().partition(|word| word.contains(':') || *word == "!");
        let word = |word: &str| (word.strip_prefix('!').unwrap_or(word).to_lowercase(), !word.starts_with('!'));
        let words = words.into_iter().map(word).collect();
        Ok(Self { words, keys: Filter::parse(&keys.join(" "), RowKind::Findings)? })
    }
}

impl Query {
    pub fn matcher(&self) -> impl FnMut(&Finding, Option<&Inventory>) -> bool {
        let mut keys = (!self.keys.is_empty()).then(|| self.keys.matcher());
        move |finding, inventory| {
            let text = || {
                let (subject, severity) = (finding.subject(), finding.severity.word());
                format!("{subject} {severity} {} {}", finding.rule, finding.summary).to_lowercase()
            };
            let subject = || subject_of(finding, inventory?);
            self.words.iter().all(|(word, wanted)| text().contains(word) == *wanted)
                && keys.as_mut().is_none_or(|keys| subject().is_some_and(keys))
        }
    }
}

/// The row that a finding is about.
pub fn subject_of<'a>(finding: &Finding, inventory: &'a Inventory) -> Option<Subject<'a>> {
    match &finding.concern {
        Concern::Cluster => None,
        Concern::Guest(key) => inventory.guest(*key).map(Subject::Guest),
        Concern::Node(name) => inventory.node(name).map(Subject::Node),
        Concern::Storage { name, node } => {
            let mut rows = inventory.storage.iter().filter(|row| row.name == *name);
            rows.find(|row| node.as_ref().is_none_or(|node| row.node == *node)).map(Subject::Storage)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::any_input::{Parser, accepted, text, try_mangled};

    const PARSERS: &[Parser] =
        &[Parser { name: "finding-query", samples: &[b"Lock !backup ! node:pve1 !tag:a,b"], check: any_query }];

    fn any_query(bytes: &[u8]) {
        let Some(query) = accepted(text(bytes).parse::<Query>()) else { return };
        assert!(query.words.iter().all(|(word, _)| !word.is_empty() && !word.contains(char::is_whitespace)));
        assert_eq!(query.keys.is_empty(), !bytes.contains(&b':'));
    }

    #[test]
    fn mangled_queries() {
        try_mangled(PARSERS);
    }
}
