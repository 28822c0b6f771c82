use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use reqwest::multipart::{Form, Part};
use tokio::sync::watch;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::{Client, Path, Write};
use crate::model::{Checksum, Error, ErrorKind, Result, Text, escaped};
use crate::plan::{Permit, Progress, Reporter, Sent, Touch};
use crate::proxmox::wire::VolumeId;

/// An upload may take any time, as long as it makes progress.
const LONGEST_STALL: Duration = Duration::from_secs(90);
const DROPPED: &str = "Proxmox drops an upload that a busy node does not take over within five seconds";

#[derive(Clone, Debug)]
pub enum Content {
    Path(PathBuf),
    /// A file of our own making, which has no name.
    Open(std::sync::Arc<std::fs::File>),
}

impl Content {
    fn open(&self) -> std::io::Result<std::fs::File> {
        match self {
            Self::Path(path) => std::fs::File::open(path),
            Self::Open(file) => std::io::Seek::rewind(&mut &**file).and_then(|()| file.try_clone()),
        }
    }
}

impl std::fmt::Display for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path(path) => escaped(path.to_string_lossy()).fmt(f),
            Self::Open(_) => f.write_str("a temporary file"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Upload {
    pub file: Content,
    pub node: Text,
    /// The file's name on the storage. The server silently overwrites an existing file of this name.
    pub volume: VolumeId,
    pub checksum: Option<Checksum>,
}

impl Client {
    /// Streams a local file to a storage.
    pub async fn upload(
        &self,
        permit: &Permit,
        upload: &Upload,
        report: &Reporter,
        cancel: &CancellationToken,
    ) -> Sent {
        if let Err(why) = permit.allow(&Touch::NewVolume(upload.volume.text().clone()), &[]) {
            return Sent::Refused(why);
        }
        let (sent, mut moved) = watch::channel(0.0);
        let share_sent = moved.clone();
        let stalled = async {
            // The sender is dropped after the last byte. The answer then has the same time limit as a stall.
            while let Ok(Ok(())) = tokio::time::timeout(LONGEST_STALL, moved.changed()).await {
                report(Progress::Fraction(*moved.borrow_and_update()));
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            if moved.has_changed().is_err() {
                tokio::time::sleep(LONGEST_STALL).await;
            }
        };
        tokio::select! {
            answer = self.send_file(upload, sent) => self.sent(answer.map_err(|why| match why.kind {
                ErrorKind::NoAnswer if *share_sent.borrow() >= 1.0 => {
                    Error { message: format!("{why}; {DROPPED}"), ..why }
                }
                _ => why,
            })),
            () = stalled => Sent::Unknown(Error::new(ErrorKind::NoAnswer, "the upload stalled")),
            // The server discards an incomplete file, but keeps a complete one whether or not we wait for its answer.
            () = cancel.cancelled() => match *share_sent.borrow() < 1.0 {
                true => Sent::Refused(Error::refused("cancelled")),
                false => Sent::Unknown(Error::failed(format!("cancelled after all of {} was sent", upload.volume))),
            },
        }
    }

    async fn send_file(&self, upload: &Upload, progress: watch::Sender<f64>) -> Result<Bytes> {
        let unreadable = |why| Error::refused(format!("cannot read {}: {why}", upload.file));
        let file = tokio::fs::File::from_std(upload.file.open().map_err(unreadable)?);
        let (length, mut sent) = (file.metadata().await.map_err(unreadable)?.len(), 0);
        let chunks = ReaderStream::with_capacity(file, 256 * 1024).inspect_ok(move |chunk| {
            sent += chunk.len();
            progress.send_replace(sent as f64 / length as f64);
        });
        // The server takes the parts in this order only, and needs the length beforehand.
        let mut form = Form::new().text("content", upload.volume.folder().unwrap_or_default().to_owned());
        if let Some(checksum) = &upload.checksum {
            form = form.text("checksum-algorithm", checksum.algorithm).text("checksum", checksum.digits.clone());
        }
        let part = Part::stream_with_length(reqwest::Body::wrap_stream(chunks), length);
        let part = part.file_name(upload.volume.file_name().to_owned()).mime_str("application/octet-stream");
        let form = form.part("filename", part.map_err(|why| Error::refused(why.to_string()))?);
        let Write(call) = Write::post(Path::storage(&upload.node, upload.volume.storage()).then("upload"));
        let headers = self.login.headers(&self.transport).await?;
        self.transport.send_form(&call, &headers, self.caller(), form).await
    }
}
