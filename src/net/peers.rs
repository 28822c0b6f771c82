//! The nodes that a cluster last reported. They are saved between runs, so that pvedeck can fail over if its usual node
//! is down.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Fingerprint, Trust};
use crate::model::Text;
use crate::text_file;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub node: Text,
    /// `None` where the login may not see it.
    pub address: Option<SocketAddr>,
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Peers {
    pub learnt: Timestamp,
    /// The best candidate for failover comes first.
    pub nodes: Vec<Peer>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Clone, Debug)]
pub struct PeerFile(PathBuf);

impl PeerFile {
    /// The file's name is derived from the profile's addresses, login and trust, so that changing any of them discards
    /// the saved nodes.
    pub fn new(folder: &Path, addresses: &[Url], trust: &Trust, login: &str) -> Self {
        let mut parts: Vec<String> = addresses.iter().map(Url::to_string).collect();
        parts.push(login.into());
        match trust {
            Trust::SystemRoots => parts.push("system".into()),
            Trust::CaFile(path) => parts.push(text_file::read(path).unwrap_or_default()),
            Trust::Pinned(pins) => parts.extend(pins.iter().map(Fingerprint::to_string)),
            Trust::Insecure => parts.push("insecure".into()),
        }
        let sum = ring::digest::digest(&ring::digest::SHA256, parts.join("\n").as_bytes());
        Self(folder.join(format!("{}.json", hex::encode(&sum.as_ref()[..16]))))
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Option<Stored<T>> {
        serde_json::from_str(&text_file::read(&self.0).ok()?).ok()
    }

    /// A file that is damaged, or of a later format, counts as empty.
    pub fn load(&self) -> Peers {
        self.read().filter(|stored| stored.format == FORMAT).map(|stored| stored.content).unwrap_or_default()
    }

    /// Replaces the file atomically. A file in a later format is not overwritten.
    pub fn save(&self, peers: &Peers) -> io::Result<()> {
        if self.read::<()>().is_some_and(|stored| stored.format > FORMAT) {
            return Ok(());
        }
        let folder = self.0.parent().unwrap_or(&self.0);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Stored { format: FORMAT, content: peers })?)?;
        file.persist(&self.0)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release wrote it.
    const FORMAT_1: &str = r#"{"format":1,"learnt":"2026-01-02T03:04:05Z","nodes":[
        {"node":"pve2","address":"127.0.2.12:8006","fingerprint":
         "3A:91:0C:5E:77:D2:48:B6:1F:E0:63:AD:09:C4:82:7B:55:F8:2E:96:D1:4A:BC:30:6F:E7:18:A3:CD:42:9B:04"},
        {"node":"pve1","address":null,"fingerprint":null}]}"#;

    fn file(folder: &Path, trust: &Trust) -> PeerFile {
        PeerFile::new(folder, &["https://127.0.0.1:8006/api2/json".parse().unwrap()], trust, "ops@pve")
    }

    #[test]
    fn what_was_stored_is_read_under_the_same_trust_alone() {
        let folder = tempfile::tempdir().unwrap();
        let stored = file(folder.path(), &Trust::SystemRoots);
        std::fs::write(&stored.0, FORMAT_1).unwrap();
        let peers = stored.load();
        assert_eq!((peers.nodes.len(), peers.nodes[0].address), (2, "127.0.2.12:8006".parse().ok()));
        stored.save(&peers).unwrap();
        assert_eq!(stored.load(), peers);
        assert_eq!(file(folder.path(), &Trust::Pinned(vec![Fingerprint::of(b"")])).load(), Peers::default());
    }

    #[test]
    fn a_damaged_file_is_replaced_and_a_later_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let (stored, later) = (file(folder.path(), &Trust::SystemRoots), FORMAT_1.replace(":1,", ":2,"));
        for (text, stays) in [(&FORMAT_1[..60], false), (later.as_str(), true)] {
            std::fs::write(&stored.0, text).unwrap();
            assert_eq!(stored.load(), Peers::default());
            stored.save(&Peers::default()).unwrap();
            assert_eq!(std::fs::read_to_string(&stored.0).unwrap() == text, stays);
        }
    }
}
