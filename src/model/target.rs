//! Which thing a request, a listing or a menu is about.

use serde::{Deserialize, Serialize};

use super::{Guest, GuestId, Node, NodeId, SourceId, Storage, StorageId, StoredVolume, Task, TaskId};

/// A row that the user has picked.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Guest(&'a Guest),
    Node(&'a Node),
    Storage(&'a Storage),
    Task(&'a Task),
}

/// What a request is to be done to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Guest(GuestId),
    Task(TaskId),
    /// The cluster as a whole, for a guest that is yet to be made.
    Source(SourceId),
    Node(NodeId),
    Storage(StorageId),
    Volume(StoredVolume),
}

impl Target {
    pub fn source(&self) -> &SourceId {
        match self {
            Self::Guest(guest) => &guest.source,
            Self::Task(task) => &task.source,
            Self::Source(source) => source,
            Self::Node(node) => &node.source,
            Self::Storage(storage) | Self::Volume(StoredVolume { storage, .. }) => &storage.source,
        }
    }

    /// What a command takes for it within its source.
    pub fn argument(&self) -> Option<String> {
        match self {
            Self::Guest(guest) => Some(guest.key.short()),
            Self::Task(task) => Some(task.key.to_string()),
            Self::Source(_) => None,
            Self::Node(node) => Some(node.name.to_string()),
            Self::Storage(storage) => Some(format!("{}/{}", storage.node, storage.name)),
            Self::Volume(volume) => Some(format!("{}/{}", volume.storage.node, volume.key)),
        }
    }

    /// What must be typed to destroy it, for those that are not guests.
    pub fn short_name(&self) -> Option<String> {
        match self {
            Self::Guest(_) | Self::Task(_) | Self::Source(_) => None,
            Self::Node(NodeId { name, .. }) | Self::Storage(StorageId { name, .. }) => Some(name.to_string()),
            Self::Volume(volume) => Some(volume.file_name().to_string()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// One guest or many, each with its own plan.
    Guests,
    OneGuest,
    Task,
    Node,
    Storage,
    /// One volume or many. Volumes are not rows of the inventory, so their actions are offered in a storage's content
    /// list.
    Volumes,
}

impl Takes {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Guests | Self::OneGuest => "guest",
            Self::Task => "task",
            Self::Node => "node",
            Self::Storage => "storage",
            Self::Volumes => "volume",
        }
    }

    pub fn suits(self, subject: Subject<'_>) -> bool {
        matches!(
            (self, subject),
            (Self::Guests | Self::OneGuest, Subject::Guest(_))
                | (Self::Task, Subject::Task(_))
                | (Self::Node, Subject::Node(_))
                | (Self::Storage, Subject::Storage(_))
        )
    }
}
