//! Text that is known to be safe to publish. It can be made only from words that are compiled into the program and from
//! numbers, so nothing that a server, a log or a config says can get into it.

use std::fmt;

use crate::model::{Size, percent};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Public(String);

impl Public {
    pub fn words(words: &'static str) -> Self {
        Self(words.into())
    }

    pub fn number(number: usize) -> Self {
        Self(number.to_string())
    }

    pub fn count(count: usize, noun: &'static str) -> Self {
        Self(crate::model::counted(count, noun))
    }

    pub fn size(size: Size) -> Self {
        Self(size.to_string())
    }

    pub fn share(share: f64) -> Self {
        Self(percent(share))
    }

    pub fn time(time: jiff::Timestamp) -> Self {
        Self(time.strftime("%Y-%m-%d %H:%M UTC").to_string())
    }

    /// The first three numbers of a version, without what a vendor has added.
    pub fn version(text: &str) -> Self {
        let numbers = text.split(['.', '-', '+', '~']).take(3).map_while(|part| part.parse::<u16>().ok());
        Self::join(numbers.map(|number| Self::number(number.into())), ".")
    }

    /// A server's word, if it is one of those that we know.
    pub fn one_of(known: &[&'static str], word: &str) -> Option<Self> {
        known.iter().copied().find(|known| *known == word).map(Self::words)
    }

    /// Puts the parts in the places of the template's `{}`.
    pub fn fill<const N: usize>(template: &'static str, parts: [Self; N]) -> Self {
        let mut parts = parts.into_iter();
        Self(template.split("{}").map(|words| words.to_owned() + &parts.next().unwrap_or_default().0).collect())
    }

    pub fn join(parts: impl IntoIterator<Item = Self>, between: &'static str) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect::<Vec<_>>().join(between))
    }
}

impl fmt::Display for Public {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_a_servers_text_only_numbers_and_known_words_are_kept() {
        assert_eq!(Public::version("9.2.1-acme.example.org").to_string(), "9.2.1");
        assert_eq!(Public::version("hunter2").to_string(), "");
        assert!(Public::one_of(&["backup"], "backup") == Some(Public::words("backup")));
        assert!(Public::one_of(&["backup"], "backup of acme").is_none());
    }
}
