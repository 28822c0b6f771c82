//! What an interrupted create leaves: a config with nothing but its lock, and the volumes that the dead task made.

use jiff::SignedDuration;

use crate::model::{GuestKind, Task, Text, Volume, Work};
use crate::proxmox::wire::{GuestConfig, VolumeId};

/// The last task that made this guest, or restored it. `history` is newest first.
pub fn maker(history: &[Task]) -> Option<&Task> {
    history.iter().find(|task| task.is_any(&[Work::Create, Work::Restore]))
}

/// The dead task, if the VM is a husk. An interrupted restore leaves the same lock on a real VM.
pub fn dead_creator<'a>(config: &GuestConfig, history: &'a [Task]) -> Option<&'a Task> {
    let is_empty = config.entries().all(|(key, value)| key == "lock" && *value == "create");
    maker(history).filter(|task| {
        is_empty
            && task.work == Work::Create
            && task.guest_kind == Some(GuestKind::Vm)
            && task.state.failure().is_some()
    })
}

/// Whether the dead task created a volume that is named after its guest: its log says so, or the volume dates from its
/// run.
pub fn was_made_by(volume: &Volume, task: &Task, log: &[Text]) -> bool {
    // A killed task's end is when the node noticed, and its copy may have gone on for a moment.
    let last_write =
        task.ended.unwrap_or(task.started).saturating_add(SignedDuration::from_mins(1)).unwrap_or(task.started);
    match volume.created {
        Some(created) => (task.started..=last_write).contains(&created),
        None => is_in_log(volume, log),
    }
}

/// Whether a task's log says that it created the volume.
pub fn is_in_log(volume: &Volume, log: &[Text]) -> bool {
    VolumeId::parse(volume.id.raw()).is_some_and(|id| {
        let tells_of_making = |line: &str| ["Formatting", "created"].iter().any(|word| line.contains(word));
        let names_it = |line: &str| line.split(['/', '\'', '"', ':', ',', ' ']).any(|word| word == id.file_name());
        log.iter().any(|line| tells_of_making(line.raw()) && names_it(line.raw()))
    })
}
