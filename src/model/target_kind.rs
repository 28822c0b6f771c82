//! The kinds of target, and the way between a target and its row in an inventory.

use super::{Inventory, Subject, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Guest,
    Task,
    Source,
    Node,
    Storage,
    Volume,
}

impl TargetKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Guest => "guest",
            Self::Task => "task",
            Self::Source => "cluster",
            Self::Node => "node",
            Self::Storage => "storage",
            Self::Volume => "volume",
        }
    }
}

impl Target {
    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Guest(_) => TargetKind::Guest,
            Self::Task(_) => TargetKind::Task,
            Self::Source(_) => TargetKind::Source,
            Self::Node(_) => TargetKind::Node,
            Self::Storage(_) => TargetKind::Storage,
            Self::Volume(_) => TargetKind::Volume,
        }
    }

    /// Its own id or name, without its source or node.
    pub fn id(&self) -> String {
        match self {
            Self::Guest(guest) => guest.key.to_string(),
            Self::Task(task) => task.key.to_string(),
            Self::Source(source) => source.to_string(),
            Self::Node(node) => node.name.to_string(),
            Self::Storage(storage) => storage.name.to_string(),
            Self::Volume(volume) => volume.key.to_string(),
        }
    }

    pub fn is(&self, subject: Subject<'_>) -> bool {
        match (self, subject) {
            // The common case, over thousands of rows, without copying.
            (Self::Guest(id), Subject::Guest(guest)) => id.key == guest.id.key && id.source == guest.id.source,
            _ => *self == subject.target(),
        }
    }

    /// An inventory has no row for a source or a volume.
    pub fn find_in<'a>(&self, inventory: &'a Inventory) -> Option<Subject<'a>> {
        match self {
            Self::Guest(guest) => inventory.guest(guest.key).map(Subject::Guest),
            Self::Node(node) => inventory.node(&node.name).map(Subject::Node),
            Self::Storage(_) => inventory.storage.iter().map(Subject::Storage).find(|row| self.is(*row)),
            Self::Task(id) => inventory.seen_tasks().iter().find(|task| task.id == *id).map(Subject::Task),
            Self::Source(_) | Self::Volume(_) => None,
        }
    }
}

impl Subject<'_> {
    pub fn target(self) -> Target {
        match self {
            Self::Guest(guest) => Target::Guest(guest.id.clone()),
            Self::Node(node) => Target::Node(node.id()),
            Self::Storage(storage) => Target::Storage(storage.id()),
            Self::Task(task) => Target::Task(task.id.clone()),
        }
    }
}
