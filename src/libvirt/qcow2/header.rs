//! What a qcow2 file says of itself at its start.

use crate::libvirt::client::Client;
use crate::libvirt::rpc::VolumeRef;
use crate::libvirt::xml::{HostPath, Volume};
use crate::model::{Error, Result, Size, Text};

/// The names of other files follow the header within a few hundred bytes, and have at most 1023 themselves.
const LENGTH: usize = 4096;
const BACKING_FORMAT: u64 = 0xe279_2aca;
const DATA_FILE: u64 = 0x4441_5441;
/// Room for some thousands of snapshots.
const LONGEST_SNAPSHOT_TABLE: usize = 1 << 20;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Header {
    capacity: Size,
    is_encrypted: bool,
    backing: Option<Text>,
    backing_format: Option<Text>,
    data_file: Option<Text>,
    snapshot_count: u64,
    snapshot_table: u64,
}

fn number(bytes: &[u8], at: u64, length: u64) -> Option<u64> {
    Some(stretch(bytes, at, length)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

fn stretch(bytes: &[u8], at: u64, length: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(at).ok()?..)?.get(..usize::try_from(length).ok()?)
}

fn text(bytes: &[u8], at: u64, length: u64) -> Option<Text> {
    Some(String::from_utf8_lossy(stretch(bytes, at, length)?).as_ref().into())
}

impl Header {
    /// `None` for a file of another format.
    pub async fn of(client: &Client, volume: &Volume) -> Result<Option<Self>> {
        let start = client.download(&volume.handle, 0, LENGTH).await?;
        if (start.len() as u64) < volume.length.0.min(LENGTH as u64) {
            return Err(Error::failed(format!("the daemon sent only {} bytes of {}", start.len(), volume.id())));
        }
        Ok(Self::read(&start))
    }

    pub(super) fn read(start: &[u8]) -> Option<Self> {
        let field = |at, length| number(start, at, length);
        let mut at = match field(4, 4).filter(|_| start.starts_with(b"QFI\xfb"))? {
            2 => 72,
            3 => field(100, 4)?,
            _ => return None,
        };
        let mut header = Self {
            capacity: Size(field(24, 8)?),
            is_encrypted: field(32, 4)? != 0,
            backing: text(start, field(8, 8)?, field(16, 4)?).filter(|name| !name.is_empty()),
            snapshot_count: field(60, 4)?,
            snapshot_table: field(64, 8)?,
            ..Self::default()
        };
        while let (Some(kind @ 1..), Some(length)) = (field(at, 4), field(at + 4, 4)) {
            match kind {
                BACKING_FORMAT => header.backing_format = text(start, at + 8, length),
                DATA_FILE => header.data_file = text(start, at + 8, length),
                _ => {}
            }
            at += 8 + length.next_multiple_of(8);
        }
        Some(header)
    }

    /// The volume as this header describes it.
    pub fn describe(&self, volume: &Volume) -> Volume {
        let beside = |name: &Text| match name.raw() {
            // An address, or a description in JSON.
            name if name.starts_with('/') || name.contains(':') => HostPath::new(name),
            name => volume.path.folder().join(name),
        };
        Volume {
            format: Some("qcow2".into()),
            capacity: self.capacity,
            is_encrypted: self.is_encrypted,
            backing: self.backing.as_ref().map(|name| (beside(name), self.backing_format.clone())),
            data_file: self.data_file.as_ref().map(beside),
            ..volume.clone()
        }
    }

    /// The names of the snapshots that the file holds.
    pub async fn snapshots(&self, client: &Client, volume: &VolumeRef) -> Result<Vec<Text>> {
        if self.snapshot_count == 0 {
            return Ok(Vec::new());
        }
        let table = client.download(volume, self.snapshot_table, LONGEST_SNAPSHOT_TABLE).await?;
        Ok(snapshot_names(&table).take(self.snapshot_count as usize).collect())
    }
}

/// An entry has 40 bytes, then further data, its id and its name, and is padded to a multiple of eight.
pub(super) fn snapshot_names(table: &[u8]) -> impl Iterator<Item = Text> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let name_at = at + 40 + number(table, at + 36, 4)? + number(table, at + 12, 2)?;
        let length = number(table, at + 14, 2)?;
        at = (name_at + length).next_multiple_of(8);
        text(table, name_at, length)
    })
}
