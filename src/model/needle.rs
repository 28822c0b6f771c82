use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Matcher, Utf32Str};

/// A word that is looked for in names, in any letter case.
#[derive(Clone, Debug)]
pub struct Needle {
    atom: Atom,
    /// In lower case, if it is ASCII.
    plain: Option<Vec<u8>>,
    is_scattered: bool,
}

/// Space that one pass over many rows shares.
#[derive(Default)]
pub struct Scratch(Option<Matcher>, Vec<char>);

impl Needle {
    /// The letters of a scattered one may have others between them.
    pub fn new(word: &str, is_scattered: bool) -> Self {
        let kind = if is_scattered { AtomKind::Fuzzy } else { AtomKind::Substring };
        Self {
            atom: Atom::new(word, CaseMatching::Ignore, Normalization::Smart, kind, false),
            plain: (word.is_ascii() && !word.is_empty()).then(|| word.to_ascii_lowercase().into_bytes()),
            is_scattered,
        }
    }

    /// The matcher scores each match, which a sorted table has no use for. So ASCII, the common case, goes without it.
    pub fn is_in(&self, text: &str, scratch: &mut Scratch) -> bool {
        match self.plain.as_deref().filter(|_| text.is_ascii()) {
            Some(word) if self.is_scattered => {
                let mut rest = text.bytes();
                word.iter().all(|wanted| rest.any(|byte| byte.to_ascii_lowercase() == *wanted))
            }
            Some(word) => text.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word)),
            None => self.atom.score(Utf32Str::new(text, &mut scratch.1), scratch.0.get_or_insert_default()).is_some(),
        }
    }

    /// Whether a VMID or a UUID could hold it, which saves writing each one out.
    pub fn may_be_in_an_id(&self, is_uuid: bool) -> bool {
        // A short word, such as `db`, is scattered through most UUIDs.
        let fits = |word: &Vec<u8>| if is_uuid { word.len() >= 8 } else { word.iter().all(u8::is_ascii_digit) };
        self.plain.as_ref().is_some_and(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_any_case_and_beneath_accents() {
        let found = |word, is_scattered, text| Needle::new(word, is_scattered).is_in(text, &mut Scratch::default());
        assert!(found("WB1", true, "web-01") && found("eb-0", false, "WEB-01") && found("cafe", true, "Café-1"));
        assert!(!found("bw", true, "web-01") && !found("wb", false, "web-01") && !found("web-012", false, "web-01"));
    }
}
