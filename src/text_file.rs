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
