//! Keeps generated pages current.

/// Fails if the file differs from the text. With `UPDATE_DOCS` set, it writes the file first.
#[track_caller]
pub fn check(file: &str, text: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let saved = std::fs::read_to_string(path).unwrap_or_default();
    assert!(saved == text, "{file} is stale: run `UPDATE_DOCS=1 cargo test --lib reference`");
}
