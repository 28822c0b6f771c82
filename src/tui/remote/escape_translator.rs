//! What full-screen programs send and the emulator lacks, put in terms that it has.

/// The VT100's line-drawing set, from `_` to `~`.
const DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

#[derive(Default)]
pub struct EscapeTranslator {
    within: ParserState,
    /// Whether each of the two character sets is the line-drawing one.
    draws: [bool; 2],
    shifted: bool,
}

#[derive(Clone, Copy, Default)]
enum ParserState {
    #[default]
    Text,
    Escape,
    /// Its next byte names the character set with this number, if it is one of ours.
    Designation(usize),
    Control {
        is_bare: bool,
    },
    String,
}

impl EscapeTranslator {
    /// A sequence may be split anywhere between two calls.
    pub fn translate(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut plain = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            if let (ParserState::Text, b'_'..=b'~', true) = (self.within, byte, self.draws[usize::from(self.shifted)]) {
                plain.extend(DRAWING.chars().nth(usize::from(byte - b'_')).unwrap_or(' ').to_string().bytes());
            } else {
                plain.push(byte);
                plain.extend(self.advance(byte).bytes());
            }
        }
        plain
    }

    /// Gives what is to follow this byte.
    fn advance(&mut self, byte: u8) -> &'static str {
        let (next, added) = match (self.within, byte) {
            (_, 0x1b) => (ParserState::Escape, ""),
            (_, 0x18 | 0x1a) | (ParserState::String, 0x07) => (ParserState::Text, ""),
            (ParserState::Text, 0x0e | 0x0f) => {
                self.shifted = byte == 0x0e;
                (ParserState::Text, "")
            }
            (within @ (ParserState::Text | ParserState::String), _) | (within, ..0x20) => (within, ""),
            (ParserState::Escape, b'[') => (ParserState::Control { is_bare: true }, ""),
            (ParserState::Escape, b']' | b'P' | b'X' | b'^' | b'_') => (ParserState::String, ""),
            (ParserState::Escape, 0x20..0x30) => (ParserState::Designation(usize::from(byte.wrapping_sub(b'('))), ""),
            (ParserState::Escape, b'D') => (ParserState::Text, "\n"),
            (ParserState::Escape, b'E') => (ParserState::Text, "\r\n"),
            (ParserState::Escape, b'c') => {
                *self = Self::default();
                (ParserState::Text, "")
            }
            (ParserState::Designation(set), _) => {
                self.draws.get_mut(set).into_iter().for_each(|draws| *draws = byte == b'0');
                (ParserState::Text, "")
            }
            (ParserState::Control { is_bare: true }, b's') => (ParserState::Text, "\x1b7"),
            (ParserState::Control { is_bare: true }, b'u') => (ParserState::Text, "\x1b8"),
            (ParserState::Control { .. }, ..0x40) => (ParserState::Control { is_bare: false }, ""),
            (ParserState::Escape | ParserState::Control { .. }, _) => (ParserState::Text, ""),
        };
        self.within = next;
        added
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{Parser, try_mangled};

    const PARSERS: &[Parser] = &[Parser {
        name: "dialect",
        samples: &[b"a\x1b(0lqk\x1b(B\x1b)0\x0eq\x0f\x1b[s\x1b[1;2u\x1b]0;t\x07\x1bE\x1bc"],
        check: any_output,
    }];

    fn any_output(bytes: &[u8]) {
        let (whole, mut translator) = (EscapeTranslator::default().translate(bytes), EscapeTranslator::default());
        assert_eq!(bytes.chunks(1).flat_map(|byte| translator.translate(byte)).collect::<Vec<_>>(), whole);
        assert!(bytes.contains(&0x1b) || whole == bytes);
    }

    #[test]
    fn mangled_output() {
        try_mangled(PARSERS);
    }
}
