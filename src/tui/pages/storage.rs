//! The text of a storage's summary.

use crate::model::{Storage, StorageDetail, Volume, counted, listed};
use crate::tui::view::Tone;
use crate::tui::widgets::{Doc, or_absent};

pub fn facts(doc: &mut Doc, storage: &Storage) {
    let style = if storage.available { Default::default() } else { doc.theme.warning };
    doc.styled_fact("Status", &format!("{} on {}", storage.status(), storage.node), style);
    let reach = if storage.shared { "shared between nodes" } else { "local to its node" };
    doc.fact("Kind", &format!("{}, {reach}", or_absent(storage.kind.as_ref())));
    let [used, total, free] = [storage.used, storage.total, storage.free()].map(or_absent);
    doc.gauged_fact("Used", storage.used_share(), &format!("{used} of {total}, {free} free"));
    doc.fact("May hold", &listed(&storage.content));
}

pub fn content(doc: &mut Doc, detail: &StorageDetail) {
    doc.heading(&counted(detail.volumes.len(), "volume"));
    detail.hidden.iter().for_each(|why| doc.signed(Tone::Warning, why));
    let row = |volume: &Volume| {
        let parent = volume.parent.as_ref().map(|parent| format!(", on {parent}")).unwrap_or_default();
        let [content, format] = [&volume.content, &volume.format].map(|text| or_absent(text.as_ref()));
        [content, format, or_absent(volume.size), or_absent(volume.owner), format!("{}{parent}", volume.id)]
    };
    doc.grid(["CONTENT", "FORMAT", ">SIZE", ">GUEST", "VOLUME"], detail.volumes.iter().map(row));
}
