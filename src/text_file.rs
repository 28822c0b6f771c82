//! Reads the text files that users name, up to a limit, so that a disk image or a device named by mistake is refused.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::model::Size;

const LARGEST: Size = Size::mib(1);

pub fn read(path: &Path) -> io::Result<String> {
    read_from(File::open(path)?)
}

pub fn read_from(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(LARGEST.0 + 1).read_to_end(&mut bytes)? as u64 > LARGEST.0 {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {}", LARGEST.exact())));
    }
    io::read_to_string(bytes.as_slice())
}

/// A hint to add to an error on this line if it has a no-break space, which is invisible and often pasted from web
/// pages.
pub fn unseen_cause(text: &str, line: usize) -> &'static str {
    let is_there = text.lines().nth(line.saturating_sub(1)).is_some_and(|line| line.contains('\u{a0}'));
    if is_there { " (the line holds a no-break space)" } else { "" }
}
