use std::fmt::{self, Write};

use lean_string::LeanString;
use serde::{Deserialize, Serialize};

/// Text that a server or a guest chose. Displaying it escapes whatever a terminal would obey,
/// so any `String` formatted from it is safe to draw.
///
/// A short one is held inline, so that filtering and sorting thousands of names follows no pointer.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(LeanString);

impl Text {
    /// The text as it was sent: for comparing and for sending back, never for drawing.
    pub fn raw(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Whether a message is good, bad or neutral, which decides its style.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warning,
    Bad,
}

/// Whether a terminal would act on the character, or reorder its neighbours, instead of showing it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.chars().any(is_unprintable) {
            return f.pad(&self.0);
        }
        let mut escaped = String::with_capacity(self.0.len() + 8);
        for c in self.0.chars() {
            match c {
                '\t' => escaped.push(' '),
                c if is_unprintable(c) => write!(escaped, "{}", c.escape_default())?,
                c => escaped.push(c),
            }
        }
        f.pad(&escaped)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        &*self.0 == *other
    }
}

/// Escapes text that was read from a file, an argument or another program.
pub fn escaped(text: impl AsRef<str>) -> String {
    Text::from(text.as_ref()).to_string()
}

/// `a, b, c`
pub fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `1 disk`, `2 disks`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The known word of which `wrong` is most likely a misspelling.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&wrong, word), word));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}

/// `100, 101, 102 and 7 more`
pub fn some_of<T: std::fmt::Display>(items: &[T], most: usize) -> String {
    match items.split_at_checked(most) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", listed(shown), rest.len()),
        _ => listed(items),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(escaped("a\x1b[2Jb\u{9b}c\u{202e}d\n"), r"a\u{1b}[2Jb\u{9b}c\u{202e}d\n");
    }

    #[test]
    fn leaves_ordinary_text_alone() {
        assert_eq!(escaped("café 日本 'x' \\"), "café 日本 'x' \\");
    }
}
