use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use super::{Catalogue, Credentials};
use crate::model::{Selection, Silence, SourceId};
use crate::net::{ShellAccess, Trust};

/// All that is needed to connect to one cluster, with every layer applied.
#[derive(Clone, Debug)]
pub struct Profile {
    pub id: SourceId,
    /// How printed commands name it.
    pub selection: Selection,
    /// API roots, tried in order.
    pub addresses: Vec<Url>,
    /// `None` for a daemon, whose socket or `ssh` knows who is calling.
    pub credentials: Option<Credentials>,
    pub trust: Trust,
    /// Ignore the proxy variables.
    pub direct: bool,
    pub read_only: bool,
    /// For the steps that only `root@pam` may take.
    pub root_password: Option<SecretString>,
    pub shell: ShellAccess,
    /// The tags that say that another tool manages a guest.
    pub managed_tags: Vec<String>,
    /// The folder in which plans are recorded.
    pub journal: Option<PathBuf>,
    /// The folder in which the other nodes' addresses are kept.
    pub peers: Option<PathBuf>,
    pub silences: Vec<Silence>,
    pub catalogue: Catalogue,
}

impl Profile {
    pub fn new(name: &str, addresses: Vec<Url>, credentials: impl Into<Option<Credentials>>) -> Self {
        Self {
            id: SourceId::new(name),
            selection: Selection::of_profile(name),
            addresses,
            credentials: credentials.into(),
            trust: Trust::default(),
            direct: false,
            read_only: false,
            root_password: None,
            shell: ShellAccess::default(),
            managed_tags: super::settings::default_managed_tags(),
            journal: super::Environment::state_folder().ok().map(|folder| folder.join("journal")),
            peers: super::Environment::state_folder().ok().map(|folder| folder.join("nodes")),
            silences: Vec::new(),
            catalogue: Catalogue::default(),
        }
    }
}
