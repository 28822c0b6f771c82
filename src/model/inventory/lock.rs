use std::fmt;

use crate::model::{Text, Work};

/// The lock in a guest's config, named after the work that set it.
#[derive(Clone, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Lock {
    Backup,
    Clone,
    Create,
    Destroyed,
    Disk,
    Fstrim,
    Import,
    Migrate,
    Mounted,
    Rollback,
    Snapshot,
    SnapshotDelete,
    /// It is hibernated.
    Suspended,
    Suspending,
    #[strum(default)]
    Other(Text),
}

impl Lock {
    /// As the server spells it: for comparing, never for drawing.
    pub fn word(&self) -> &str {
        if let Self::Other(word) = self { word.raw() } else { self.into() }
    }

    /// The task that sets it, where one kind of task does.
    pub fn work(&self) -> Option<Work> {
        Some(match self {
            Self::Backup => Work::Backup,
            Self::Clone => Work::Clone,
            Self::Create => Work::Create,
            Self::Destroyed => Work::Destroy,
            Self::Migrate => Work::Migrate,
            Self::Rollback => Work::Rollback,
            Self::Snapshot => Work::Snapshot,
            Self::SnapshotDelete => Work::DeleteSnapshot,
            Self::Suspending => Work::Hibernate,
            _ => return None,
        })
    }

    pub fn to_text(&self) -> Text {
        self.word().into()
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_text().fmt(f)
    }
}
