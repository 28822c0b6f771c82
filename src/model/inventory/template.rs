use crate::model::{Guest, GuestKey, Text};

/// How a template relates to the other templates of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum CopyStatus {
    Original,
    Current,
    /// Its original has changed since it was copied.
    Outdated,
    /// A copy whose original is gone, or has another name.
    Orphaned,
    /// Its config, or its original's, could not be read.
    Unknown,
}

impl CopyStatus {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// One row of the template list.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub guest: Guest,
    pub standing: CopyStatus,
    pub copy_of: Option<GuestKey>,
    /// Where its disks are.
    pub storage: Vec<Text>,
    pub linked_clones: Option<bool>,
}
