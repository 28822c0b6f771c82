use icu_normalizer::DecomposingNormalizerBorrowed;

/// A word that is looked for in names, in any letter case. One that is typed without accents also finds them.
#[derive(Clone, Debug)]
pub struct SearchTerm {
    /// In lower case.
    word: String,
    is_scattered: bool,
}

impl SearchTerm {
    /// If it is scattered, other letters may come between its letters.
    pub fn new(word: &str, is_scattered: bool) -> Self {
        Self { word: word.to_lowercase(), is_scattered }
    }

    pub fn is_in(&self, text: &str) -> bool {
        if text.is_ascii() {
            return self.is_in_folded(text);
        }
        let lower = text.to_lowercase();
        let decomposed = DecomposingNormalizerBorrowed::new_nfd().normalize(&lower);
        let unaccented = decomposed.replace(|c| ('\u{300}'..='\u{36f}').contains(&c), "");
        self.is_in_folded(&lower) || self.is_in_folded(&unaccented)
    }

    /// For a text whose only capitals are ASCII ones.
    fn is_in_folded(&self, text: &str) -> bool {
        if self.is_scattered {
            let mut rest = text.chars();
            return self.word.chars().all(|wanted| rest.any(|c| c.to_ascii_lowercase() == wanted));
        }
        let word = self.word.as_bytes();
        word.is_empty() || text.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word))
    }

    /// Whether a VMID or a UUID could hold it, which saves writing each one out.
    pub fn may_be_in_an_id(&self, is_uuid: bool) -> bool {
        // A short word, such as `db`, is scattered through most UUIDs.
        if is_uuid { self.word.len() >= 8 } else { self.word.bytes().all(|byte| byte.is_ascii_digit()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_any_case_and_beneath_accents() {
        let found = |word, is_scattered, text| SearchTerm::new(word, is_scattered).is_in(text);
        assert!(found("WB1", true, "web-01") && found("eb-0", false, "WEB-01") && found("cafe", true, "Café-1"));
        assert!(found("É-1", false, "Café-1") && found("cé", true, "CAFÉ") && !found("café", false, "cafe"));
        assert!(!found("bw", true, "web-01") && !found("wb", false, "web-01") && !found("web-012", false, "web-01"));
    }
}
