//! The filter of findings and listings: words to find in a row's text, and keys such as `node:` for what it is about.

use crate::model::{Filter, RowKind, Subject};

pub struct WordFilter {
    /// In lower case, each with whether it must be there or must not.
    words: Vec<(String, bool)>,
    pub keys: Filter,
}

impl WordFilter {
    /// Rows that are about no guest, node or storage have no keys, so a colon is then part of a word.
    pub fn parse(text: &str, keys_of: Option<RowKind>) -> Result<Self, String> {
        let is_key = |word: &&str| keys_of.is_some() && (word.contains(':') || *word == "!");
        let (keys, words): (Vec<_>, Vec<_>) = text.split_whitespace().partition(is_key);
        let word = |word: &str| (word.strip_prefix('!').unwrap_or(word).to_lowercase(), !word.starts_with('!'));
        let keys = keys_of.map(|kind| Filter::parse(&keys.join(" "), kind)).transpose()?;
        Ok(Self { words: words.into_iter().map(word).collect(), keys: keys.unwrap_or_default() })
    }

    /// A test of a row's text, and of what the row is about.
    pub fn matcher(&self) -> impl FnMut(&str, Option<Subject<'_>>) -> bool {
        let mut keys = (!self.keys.is_empty()).then(|| self.keys.matcher());
        move |text, subject| {
            let text = text.to_lowercase();
            self.words.iter().all(|(word, wanted)| text.contains(word) == *wanted)
                && keys.as_mut().is_none_or(|keys| subject.is_some_and(keys))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{Parser, accepted, text, try_mangled};

    const PARSERS: &[Parser] =
        &[Parser { name: "finding-query", samples: &[b"Lock !backup ! node:pve1 !tag:a,b"], check: any_query }];

    fn any_query(bytes: &[u8]) {
        let Some(query) = accepted(WordFilter::parse(&text(bytes), Some(RowKind::Findings))) else { return };
        assert!(query.words.iter().all(|(word, _)| !word.is_empty() && !word.contains(char::is_whitespace)));
        assert_eq!(query.keys.is_empty(), !bytes.contains(&b':'));
    }

    #[test]
    fn mangled_queries() {
        try_mangled(PARSERS);
    }
}
