use std::sync::Arc;

use super::Source;
use crate::config::Profile;
use crate::model::listing::Listing;
use crate::model::{Error, Operation, Result, Silence, escaped, nearest};
use crate::net::Trust;
use crate::plan::{Gate, Journal};
pub use crate::proxmox::own_token_command;
use crate::proxmox::{self, Proxmox};
use crate::system::Prompter;

/// Prepares a source. Nothing is sent until it is first used.
pub fn open(profile: Profile, prompter: Arc<dyn Prompter>) -> Result<Source> {
    let (id, gate) = (profile.id.clone(), Gate { read_only: profile.read_only });
    profile.silences.iter().try_for_each(check_silence)?;
    let insecure = profile.trust == Trust::Insecure;
    let addresses = profile.addresses.iter().map(ToString::to_string).collect();
    let journal = Journal::new(profile.journal.clone(), id.clone(), addresses);
    Ok(Source::new(id, Arc::new(Proxmox::new(profile, prompter)?), gate, insecure, journal))
}

/// A slip in a rule's id would silence nothing, without a word.
fn check_silence(silence: &Silence) -> Result<()> {
    let ids = || proxmox::rules().map(|rule| rule.id);
    let Some(unknown) = silence.rule.as_ref().filter(|named| ids().all(|id| !id.eq_ignore_ascii_case(named.trim())))
    else {
        return Ok(());
    };
    let hint = nearest(unknown, ids()).map(|id| format!("Did you mean {id}?"));
    Err(Error { hint, ..Error::usage(format!("{}: there is no rule '{}'", silence.origin, escaped(unknown))) })
}

/// Every listing of every system, each id once.
pub fn listings() -> impl Iterator<Item = &'static Listing> {
    proxmox::listings().chain([&crate::model::timeline::TIMELINE])
}

/// Every operation of every system, in menu order.
pub fn operations() -> impl Iterator<Item = &'static Operation> {
    proxmox::operations()
}
