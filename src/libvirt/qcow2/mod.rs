//! Tells from a qcow2 file's own tables whether a guest has written to it.

pub mod header;

use super::client::Client;
use super::xml::Volume;
use crate::model::{Known, Result, known};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// No cluster and no snapshot: it reads exactly as its base.
    Untouched,
    /// Zeros over its base and no data, as a resize leaves it.
    Masked,
    Written,
}

const HEADER: usize = 104;
/// QEMU's own limit.
const LARGEST_L1: usize = 32 << 20;
/// They cover 128G. An overlay with more counts as written.
const MOST_L2_TABLES: usize = 256;
const OFFSET: u64 = 0x00ff_ffff_ffff_fe00;
const COMPRESSED: u64 = 1 << 62;
const READS_AS_ZERO: u64 = 1;
/// Dirty, and another kind of compression. The other incompatible features change what the tables mean.
const HARMLESS_FEATURES: u64 = 0b1001;

pub async fn content(client: &Client, volume: &Volume) -> Known<Content> {
    let read = |offset, length| client.download(&volume.handle, offset, length);
    examine(read).await.map_err(|why| format!("the tables of {} cannot be read: {why}", volume.id()))
}

fn entries(table: &[u8]) -> impl Iterator<Item = u64> {
    table.as_chunks().0.iter().map(|entry| u64::from_be_bytes(*entry))
}

async fn examine<F: Future<Output = Result<Vec<u8>>>>(read: impl Fn(u64, usize) -> F) -> Known<Content> {
    let whole = |bytes: Result<Vec<u8>>, length: usize| {
        known(bytes).and_then(|bytes| if bytes.len() == length { Ok(bytes) } else { Err("it is cut short".into()) })
    };
    let header = whole(read(0, HEADER).await, HEADER)?;
    let field =
        |at: usize, length: usize| header[at..at + length].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    let (version, cluster_bits, l1_length) = (field(4, 4), field(20, 4), field(36, 4) as usize * 8);
    if !header.starts_with(b"QFI\xfb") || !(9..=21).contains(&cluster_bits) || l1_length > LARGEST_L1 {
        return Err("it is not a valid qcow2 file".into());
    } else if field(60, 4) > 0 {
        return Ok(Content::Written);
    } else if version != 2 && (version != 3 || field(72, 8) & !HARMLESS_FEATURES != 0) {
        return Err("it uses features of qcow2 that pvedeck does not read".into());
    }
    // A length of zero would ask for the whole file.
    let l1 = if l1_length == 0 { Vec::new() } else { whole(read(field(40, 8), l1_length).await, l1_length)? };
    let tables: Vec<u64> = entries(&l1).map(|entry| entry & OFFSET).filter(|offset| *offset != 0).collect();
    let (cluster, mut zeros, mut data) = (1 << cluster_bits, 0, 0);
    for table in tables.iter().take(MOST_L2_TABLES) {
        for entry in entries(&whole(read(*table, cluster).await, cluster)?).filter(|entry| *entry != 0) {
            if entry & (COMPRESSED | READS_AS_ZERO) == READS_AS_ZERO {
                zeros += 1
            } else {
                data += 1
            }
            // A resize fills up the cluster in which the old end lay, just ahead of its zeros.
            if data > 1 {
                return Ok(Content::Written);
            }
        }
    }
    Ok(match (tables.is_empty(), zeros) {
        (true, _) => Content::Untouched,
        (_, 1..) if tables.len() <= MOST_L2_TABLES => Content::Masked,
        _ => Content::Written,
    })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::fuzz::{Parser, accepted, try_mangled};

    const DATA: u64 = 1 << 63 | 2048;

    /// Clusters of 512 bytes: the header, the L1 table, and one L2 table if there are entries.
    fn image(l2: &[u64], patches: &[(usize, u8)]) -> Vec<u8> {
        let mut file = vec![0; 1536];
        file[..8].copy_from_slice(b"QFI\xfb\0\0\0\x03");
        let table = if l2.is_empty() { 0 } else { 4 };
        [(23, 9), (39, 1), (46, 2), (518, table)].iter().chain(patches).for_each(|(at, byte)| file[*at] = *byte);
        file.splice(1024..1024 + 8 * l2.len(), l2.iter().flat_map(|entry| entry.to_be_bytes()));
        file
    }

    fn content_of(file: &[u8]) -> Known<Content> {
        let read = |at, length| std::future::ready(Ok(file.iter().skip(at as usize).take(length).copied().collect()));
        examine(read).now_or_never().unwrap()
    }

    #[test]
    fn only_empty_tables_without_snapshots_prove_it_unwritten() {
        assert_eq!(content_of(&image(&[], &[])), Ok(Content::Untouched));
        assert_eq!(content_of(&image(&[], &[(63, 1)])), Ok(Content::Written));
        assert_eq!(content_of(&image(&[DATA], &[])), Ok(Content::Written));
        assert_eq!(content_of(&image(&[DATA, 1, 1], &[])), Ok(Content::Masked));
        assert_eq!(content_of(&image(&[DATA, 1, DATA], &[])), Ok(Content::Written));
    }

    #[test]
    fn flags_are_taken_for_neither_offsets_nor_zeros() {
        let copied = [(512, 0x80)];
        assert_eq!(content_of(&image(&[], &copied)), Ok(Content::Untouched));
        assert_eq!(content_of(&image(&[1, 1], &copied)), Ok(Content::Masked));
        // The lowest bit of a compressed cluster's entry is part of its offset.
        assert_eq!(content_of(&image(&[COMPRESSED | 1, COMPRESSED | 1, 1], &[])), Ok(Content::Written));
    }

    #[test]
    fn tables_that_are_left_unread_may_hold_data() {
        let with_tables = |count: usize| {
            let mut file = image(&[1], &[(46, 6)]);
            file[36..40].copy_from_slice(&(count as u32).to_be_bytes());
            file.extend(1024u64.to_be_bytes().repeat(count));
            content_of(&file)
        };
        assert_eq!(with_tables(MOST_L2_TABLES), Ok(Content::Masked));
        assert_eq!(with_tables(MOST_L2_TABLES + 1), Ok(Content::Written));
    }

    #[test]
    fn what_cannot_be_read_proves_nothing() {
        assert!([1, 4].iter().all(|version| content_of(&image(&[], &[(7, *version)])).is_err()));
        let external_data = image(&[], &[(79, 4)]);
        for file in [&image(&[], &[])[..515], &image(&[], &[(36, 0xff)]), &image(&[], &[(23, 63)]), &external_data] {
            assert!(content_of(file).is_err());
        }
    }

    /// Each three bytes are an offset and the byte to put there, so that most inputs get past the header.
    const PARSERS: &[Parser] = &[Parser {
        name: "qcow2",
        samples: &[b"\0\x27\x02\x02\x06\x04\x04\x07\x01", b"\0\x17\x15\0\x28\xff"],
        check: any_file,
    }];

    fn any_file(patches: &[u8]) {
        let mut file = image(&[], &[]);
        for [high, low, byte] in patches.as_chunks::<3>().0 {
            file[usize::from(u16::from_be_bytes([*high, *low])) % 1536] = *byte;
        }
        let header = header::Header::read(&file).map(|header| header.describe(&Volume::default()));
        assert!(header.is_none_or(|volume| volume.is("qcow2") && file.starts_with(b"QFI")));
        assert!(header::snapshot_names(&file).count() <= file.len() / 40);
        if accepted(content_of(&file)) == Some(Content::Untouched) {
            assert!(matches!(file[..8], [b'Q', b'F', b'I', 0xfb, 0, 0, 0, 2 | 3]) && file[60..64] == [0; 4]);
        }
    }

    #[test]
    fn mangled_files() {
        try_mangled(PARSERS);
    }
}
