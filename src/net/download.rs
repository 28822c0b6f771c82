//! Downloads from image publishers. No credential of a cluster ever goes through here.

use std::time::Duration;

use bytes::Bytes;
use url::Url;

use super::{Trust, transport_error};
use crate::model::{Error, Result, escaped};

/// A download may take any time, as long as it makes progress.
const LONGEST_STALL: Duration = Duration::from_secs(60);

pub struct Download {
    url: Url,
    response: reqwest::Response,
}

impl Download {
    /// Follows redirects, as mirrors need, but never from https to http.
    pub async fn start(url: &Url) -> Result<Self> {
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(Trust::SystemRoots.tls_config(&[], None)?)
            .user_agent(concat!("pvedeck/", env!("CARGO_PKG_VERSION")))
            .https_only(url.scheme() == "https")
            // A sum covers the file as it is stored, even where a server labels a .gz as an encoding.
            .no_gzip()
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(LONGEST_STALL)
            .build()
            .map_err(|why| Error::failed(escaped(why.to_string())))?;
        let response = client.get(url.clone()).send().await.map_err(|why| failure(&why, url))?;
        if !response.status().is_success() {
            return Err(Error::failed(format!("the server answers {}", response.status())));
        }
        Ok(Self { url: url.clone(), response })
    }

    pub fn length(&self) -> Option<u64> {
        self.response.content_length()
    }

    /// A value that changes when the file changes. Mirrors agree on a file's date, but each has its own ETag.
    pub fn version(&self) -> &[u8] {
        let headers = self.response.headers();
        headers.get("last-modified").or(headers.get("etag")).map_or(&[], |value| value.as_bytes())
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.response.chunk().await.map_err(|why| failure(&why, &self.url))
    }

    /// All of it, or the first `most` bytes.
    pub async fn first(&mut self, most: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < most
            && let Some(chunk) = self.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

/// A publisher that is down counts as a failed step, not as an unreachable cluster.
fn failure(why: &reqwest::Error, url: &Url) -> Error {
    Error::failed(transport_error(why, url).message)
}
