//! Whatever a parser is given, it does not panic, what it says is safe to draw, and what it writes reads back.
//!
//! Each check takes plain bytes, so a fuzzer can drive the same ones.

pub mod files;
pub mod words;

use std::fmt::Display;

use fastrand::Rng;

use crate::model::is_unprintable;

pub struct Parser {
    pub name: &'static str,
    /// Good inputs to mangle, and those that once broke it.
    pub samples: &'static [&'static [u8]],
    pub check: fn(&[u8]),
}

const ROUNDS: usize = 60;
const PIECES: &str = "\u{1b}[2J|\u{9b}|\u{202e}|\u{feff}|\0|\r\n|\n|\t| |é|İ|語|\"|'|\\|:|,|=|/|..|-|#|!|[|]|{|}|%|*|&|0|-1|\
    4294967296|18446744073709551615|1e999|NaN|null";

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn assert_drawable(words: impl Display) {
    let words = words.to_string();
    assert!(!words.contains(|c| c != '\n' && is_unprintable(c)), "{words:?} is not safe to draw");
}

/// The value, once its refusal, if it is one, has been found safe to draw.
#[track_caller]
pub fn accepted<T>(parsed: Result<T, impl Display>) -> Option<T> {
    parsed.map_err(|why| assert_drawable(why)).ok()
}

fn mangled(sample: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut bytes, pieces) = (sample.to_vec(), PIECES.split('|').collect::<Vec<_>>());
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..8)).min(bytes.len());
        match random.u8(..5) {
            0 => bytes.truncate(start),
            1 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            2 => drop(bytes.splice(start..end, [random.u8(..)])),
            _ => drop(bytes.splice(start..end, pieces[random.usize(..pieces.len())].bytes())),
        }
    }
    bytes
}

pub fn try_mangled(parsers: &[Parser]) {
    for parser in parsers {
        let mut random = Rng::with_seed(1);
        for sample in parser.samples {
            for input in std::iter::once(sample.to_vec()).chain((0..ROUNDS).map(|_| mangled(sample, &mut random))) {
                let outcome = std::panic::catch_unwind(|| (parser.check)(&input));
                assert!(outcome.is_ok(), "{} fails on {:?}", parser.name, text(&input));
            }
        }
    }
}

#[test]
fn mangled_words() {
    try_mangled(words::PARSERS);
}

#[test]
fn mangled_files() {
    try_mangled(files::PARSERS);
}
