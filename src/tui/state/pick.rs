use crate::model::{GuestId, Inventory, NodeId, SourceId, StorageId, StoredVolume, Subject, Target, TaskId, Text};

/// What names a row from one refresh to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pick {
    Guest(GuestId),
    Node(SourceId, Text),
    Storage { source: SourceId, name: Text, node: Text },
    Task(TaskId),
    Volume(StoredVolume),
}

impl Pick {
    pub fn of(subject: Subject<'_>) -> Self {
        match subject {
            Subject::Guest(guest) => Self::Guest(guest.id.clone()),
            Subject::Node(node) => Self::Node(node.source.clone(), node.name.clone()),
            Subject::Storage(storage) => {
                Self::Storage { source: storage.source.clone(), name: storage.name.clone(), node: storage.node.clone() }
            }
            Subject::Task(task) => Self::Task(task.id.clone()),
        }
    }

    pub fn is(&self, subject: Subject<'_>) -> bool {
        match (self, subject) {
            // The common case, over thousands of rows, without copying.
            (Self::Guest(id), Subject::Guest(guest)) => id.key == guest.id.key && id.source == guest.id.source,
            _ => *self == Self::of(subject),
        }
    }

    pub fn source(&self) -> &SourceId {
        match self {
            Self::Guest(guest) => &guest.source,
            Self::Node(source, _) | Self::Storage { source, .. } => source,
            Self::Task(task) => &task.source,
            Self::Volume(volume) => &volume.storage.source,
        }
    }

    /// What a command line would take for it.
    pub fn id(&self) -> String {
        match self {
            Self::Guest(guest) => guest.key.to_string(),
            Self::Node(_, name) | Self::Storage { name, .. } => name.to_string(),
            Self::Task(task) => task.key.to_string(),
            Self::Volume(volume) => volume.key.to_string(),
        }
    }

    pub fn target(&self) -> Option<Target> {
        match self {
            Self::Guest(guest) => Some(Target::Guest(guest.clone())),
            Self::Task(task) => Some(Target::Task(task.clone())),
            Self::Node(source, name) => Some(Target::Node(NodeId { source: source.clone(), name: name.clone() })),
            Self::Storage { source, name, node } => {
                Some(Target::Storage(StorageId { source: source.clone(), node: node.clone(), name: name.clone() }))
            }
            Self::Volume(volume) => Some(Target::Volume(volume.clone())),
        }
    }

    pub fn find_in<'a>(&self, inventory: &'a Inventory) -> Option<Subject<'a>> {
        match self {
            Self::Guest(guest) => inventory.guest(guest.key).map(Subject::Guest),
            Self::Node(_, name) => inventory.node(name).map(Subject::Node),
            Self::Storage { .. } => inventory.storage.iter().map(Subject::Storage).find(|row| self.is(*row)),
            Self::Task(id) => inventory.seen_tasks().iter().find(|task| task.id == *id).map(Subject::Task),
            Self::Volume(_) => None,
        }
    }
}

impl From<&Target> for Pick {
    fn from(target: &Target) -> Self {
        match target {
            Target::Guest(guest) => Self::Guest(guest.clone()),
            Target::Task(task) => Self::Task(task.clone()),
            Target::Node(node) => Self::Node(node.source.clone(), node.name.clone()),
            Target::Storage(StorageId { source, node, name }) => {
                Self::Storage { source: source.clone(), name: name.clone(), node: node.clone() }
            }
            Target::Volume(volume) => Self::Volume(volume.clone()),
            // A cluster has no row, and goes by its name.
            Target::Source(source) => Self::Node(source.clone(), source.name().clone()),
        }
    }
}
