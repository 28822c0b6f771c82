//! The I/O behind the wizard's dialogs. Files are touched off the console's thread.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;

use crate::config::anchor_paths;
use crate::model::{Error, Request, Result, SourceId, Spec, escaped, expand_home};
use crate::tui::event::wizard::Saved;

/// The request with its spec's paths made whole, so that it can be resumed from any folder.
pub async fn anchored(mut request: Request) -> Request {
    let Some(mut spec) = request.spec.clone() else { return request };
    let anchoring = spawn_blocking(move || {
        anchor_paths(&mut spec, Path::new("."));
        spec
    });
    request.spec = anchoring.await.ok().or(request.spec.take());
    request
}

pub fn save(source: SourceId, mut spec: Spec, file: &Path, replace: bool) -> Result<Saved> {
    anchor_paths(&mut spec, Path::new("."));
    let file: PathBuf = std::path::absolute(expand_home(file)).unwrap_or(file.into());
    let opened = if replace { File::create(&file) } else { File::create_new(&file) };
    match opened.and_then(|mut opened| opened.write_all(spec.to_yaml().as_bytes())) {
        Ok(()) => Ok(Saved::To { file, source }),
        Err(why) if why.kind() == ErrorKind::AlreadyExists && file.is_file() => Ok(Saved::Exists(file)),
        Err(why) => {
            let why = if file.is_dir() { "it is a folder".into() } else { why.to_string() };
            Err(Error::failed(format!("cannot write {}: {why}", escaped(file.to_string_lossy()))))
        }
    }
}
