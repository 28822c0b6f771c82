use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::client::Client;
use super::rpc::{Domain, Uuid};
use super::samples::Samples;
use crate::config::Catalogue;
use crate::model::{GuestId, GuestKey, ShellCommand, Silence, SourceId, virsh};
use crate::plan::Journal;
use crate::system::Prompter;

/// What the operations, the listings and the rules share.
pub struct Host {
    pub source: SourceId,
    pub client: Arc<Client>,
    pub silences: Vec<Silence>,
    pub catalogue: Catalogue,
    pub journal: Journal,
    pub prompter: Arc<dyn Prompter>,
    pub samples: Mutex<Samples>,
    /// Plans that run side by side may want the same base image.
    pub making_base: tokio::sync::Mutex<()>,
}

impl Host {
    pub fn guest_id(&self, uuid: Uuid) -> GuestId {
        GuestId { source: self.source.clone(), key: GuestKey::Uuid(uuid) }
    }

    /// The latest that the host's clock may show at this time of ours. Another machine's may be ahead.
    pub fn latest_clock_at(&self, ours: Timestamp) -> Timestamp {
        let lead = SignedDuration::from_mins(if self.client.address.ssh.is_some() { 5 } else { 0 });
        ours.checked_add(lead).unwrap_or(ours)
    }

    pub fn virsh(&self, verb: &str) -> ShellCommand {
        virsh(Some(&self.source)).arg(verb)
    }

    pub fn virsh_on(&self, verb: &str, domain: &Domain) -> ShellCommand {
        self.virsh(verb).arg(&domain.name)
    }
}
