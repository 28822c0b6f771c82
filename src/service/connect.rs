use std::sync::Arc;

use super::Source;
use crate::config::Profile;
use crate::model::{Operation, Result};
use crate::net::Trust;
use crate::plan::{Gate, Journal};
pub use crate::proxmox::own_token_command;
use crate::proxmox::{self, Proxmox};
use crate::system::Prompter;

/// Prepares a source. Nothing is sent until it is first used.
pub fn open(profile: Profile, prompter: Arc<dyn Prompter>) -> Result<Source> {
    let (id, gate) = (profile.id.clone(), Gate { read_only: profile.read_only });
    let insecure = profile.trust == Trust::Insecure;
    let addresses = profile.addresses.iter().map(ToString::to_string).collect();
    let journal = Journal::new(profile.journal.clone(), id.clone(), addresses);
    Ok(Source::new(id, Arc::new(Proxmox::new(profile, prompter)?), gate, insecure, journal))
}

/// Every operation of every system, in menu order.
pub fn operations() -> impl Iterator<Item = &'static Operation> {
    proxmox::operations()
}
