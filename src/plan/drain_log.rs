//! The entries of the batches that drained or undrained a node. They have a folder of their own, which is never pruned.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::batch_log::Line;
use super::journal::{create_folder, read};
use super::{BatchChange, BatchItem, ItemStatus, Journal};
use crate::model::DrainRole;

/// The file that shows that the drains of release 0.1 have been converted.
const CONVERTED: &str = "converted";

impl Journal {
    /// The plans of every drain and undrain, newest first, each with the time at which its batch began.
    pub fn drain_items(&self) -> io::Result<Vec<(Timestamp, BatchItem)>> {
        self.convert_first_release_drains()?;
        let drains = self.drains();
        let mut items = Vec::new();
        for entry in drains.entries() {
            items.extend(drains.read_log(&entry)?.items.into_values().rev().map(|item| (entry.header.began, item)));
        }
        Ok(items)
    }

    /// A second name for the batch's file, so that it stays when the history drops it.
    pub(super) fn keep_for_undrain(&self, batch: &Path) -> io::Result<()> {
        let drains = self.drains();
        create_folder(drains.folder()?)?;
        let link = drains.folder()?.join(batch.file_name().unwrap_or_default());
        if link.exists() { Ok(()) } else { std::fs::hard_link(batch, link) }
    }

    /// Release 0.1 kept a drain only as fields of its migrations. Each of those becomes a batch of one plan.
    pub(super) fn convert_first_release_drains(&self) -> io::Result<()> {
        let drains = self.drains();
        let Some(folder) = drains.folder().ok().filter(|folder| !folder.join(CONVERTED).exists()) else {
            return Ok(());
        };
        let batches: Vec<_> = self.files().iter().filter_map(|file| converted(file)).collect();
        let created = create_folder(folder);
        for (id, text) in batches {
            std::fs::write(drains.file(&id)?, text)?;
        }
        // Without the file, the conversion is merely done again.
        drop(created.and_then(|()| std::fs::write(folder.join(CONVERTED), "")));
        Ok(())
    }
}

/// The id and the text of the batch entry that stands for this file, if it records the move of a drain or an undrain.
fn converted(file: &Path) -> Option<(String, String)> {
    let text = std::fs::read_to_string(file).ok()?;
    let header = text.lines().next()?;
    let stored: Value = serde_json::from_str(header).ok()?;
    let values = &stored["request"]["values"];
    let role = match values["drained-from"].as_str() {
        Some(node) => DrainRole::Leaves { from: node.into(), leaves_free: None },
        None => values["returns"].as_str().map(|_| DrainRole::Returns)?,
    };
    let entry = read(file)?;
    let status = match entry.outcome() {
        "done" => ItemStatus::Done,
        "refused" | "failed" => ItemStatus::Skipped,
        _ => ItemStatus::Begun,
    };
    let request = entry.header.request.into_drain_part(String::new(), role);
    let item = BatchItem { request, identities: Vec::new(), status, task: entry.state.task };
    let line = serde_json::to_string(&Line { waiting: 0, change: BatchChange::Planned(vec![(0, item)]) }).ok()?;
    Some((entry.id, format!("{header}\n{line}\n")))
}
