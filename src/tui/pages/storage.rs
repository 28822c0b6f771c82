//! The text of a storage's summary.

use std::collections::BTreeMap;

use crate::model::{Size, Storage, StorageDetail};
use crate::tui::prelude::*;

pub fn facts(doc: &mut Doc, storage: &Storage) {
    let style = if storage.available { Default::default() } else { doc.theme.warning };
    doc.styled_fact("Status", &format!("{} on {}", storage.status(), storage.node), style);
    let sharing = if storage.shared { "shared between nodes" } else { "local to its node" };
    doc.fact("Kind", &format!("{}, {sharing}", or_absent(storage.kind.as_ref())));
    let [used, total, free] = [storage.used, storage.total, storage.free()].map(or_absent);
    doc.gauged_fact("Used", storage.used_share(), &format!("{used} of {total}, {free} free"));
    doc.fact("May hold", &listed(&storage.content));
}

/// What it holds, by kind. The volumes themselves have a tab.
pub fn content(doc: &mut Doc, detail: &StorageDetail) {
    match &detail.growth {
        Some(Ok(growth)) if growth.tone() == Tone::Good => doc.fact("Full", &growth.to_string()),
        Some(Ok(growth)) => doc.styled_fact("Full", &growth.to_string(), doc.theme.warning),
        Some(Err(why)) => doc.fact("Full", &format!("not known when: {why}")),
        None => {}
    }
    doc.heading(&counted(detail.volumes.len(), "volume"));
    detail.hidden.iter().for_each(|why| doc.signed(Tone::Warning, why));
    let mut kinds = BTreeMap::<_, Vec<Option<Size>>>::new();
    for volume in &detail.volumes {
        kinds.entry(&volume.content).or_default().push(volume.size);
    }
    let rows = kinds.into_iter().map(|(kind, sizes)| {
        [or_absent(kind.as_ref()), sizes.len().to_string(), or_absent(sizes.into_iter().sum::<Option<Size>>())]
    });
    doc.grid(["CONTENT", ">VOLUMES", ">SIZE"], rows);
}
