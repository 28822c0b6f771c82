//! The project's own files: its layering, its manual, and what it promises to go on reading.

mod imports;
mod manual;
mod reference;
mod stored;

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every file below a folder of the project, by its path from the root.
fn files_below(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(root().join(&folder)).unwrap();
    let paths = entries.map(|entry| folder.as_ref().join(entry.unwrap().file_name()));
    let mut files: Vec<_> =
        paths.flat_map(|path| if root().join(&path).is_dir() { files_below(path) } else { vec![path] }).collect();
    files.sort();
    files
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}
