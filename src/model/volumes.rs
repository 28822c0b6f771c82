//! A storage's content, as every system lists it.

use super::listing::{Cell, Column, Listing, Of, Row, Table};
use super::{Group, StorageDetail, Tone, Volume};

pub const LIST: Listing = Listing {
    id: "volume-list",
    title: "Content",
    about: "List what a storage holds, with each volume's owner",
    group: Group::Storage,
    of: &[Of::Storage],
    fields: &[],
    columns: &[
        Column::new("content", "CONTENT"),
        Column::new("size", "SIZE"),
        Column::new("owner", "OWNER"),
        Column::new("volume", "VOLUME"),
        Column::json_only("vmid"),
        Column::json_only("format"),
        Column::json_only("used"),
        Column::json_only("parent"),
        Column::json_only("created"),
    ],
    empty: "It holds nothing that this login may see.",
};

pub fn row(volume: &Volume, owner: Cell) -> Row {
    let Volume { id, content, format, size, used, owner: vmid, parent, created, .. } = volume.clone();
    let drawn = [content.into(), size.into(), owner, id.clone().into()];
    let more = [vmid.into(), format.into(), used.into(), parent.into(), created.into()];
    Row::new(id, drawn.into_iter().chain(more).collect::<Vec<Cell>>())
}

impl StorageDetail {
    pub fn table(&self, row: impl Fn(&Volume) -> Row) -> Table {
        let notes = self.hidden.iter().map(|why| (Tone::Warning, why.clone())).collect();
        Table { notes, rows: self.volumes.iter().map(row).collect() }
    }
}
