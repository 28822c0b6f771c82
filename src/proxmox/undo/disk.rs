//! Deletes a disk that a plan attached, which in a running guest can take two writes.

use futures_util::TryFutureExt;

use super::write_and_settle;
use crate::model::{Error, Result, Text};
use crate::plan::{Permit, Undone};
use crate::proxmox::client::{Client, GuestLocation, Write};
use crate::proxmox::wire::{GuestConfig, VolumeId};

/// The first write only detaches a disk that is still pending. It also fails if the guest keeps the disk's
/// controller, which the second write does not ask for.
pub async fn undo_made(
    client: &Client,
    place: &GuestLocation,
    mut config: GuestConfig,
    volume: &Text,
    permit: &Permit,
) -> Result<Undone> {
    let slot_in = |config: &GuestConfig| slot_of(config, volume);
    for _ in 0..2 {
        let Some(slot) = slot_in(&config) else { break };
        // Without `force` the disk would only be detached.
        let write = Write::put(place.path("config")).param("delete", &slot).param("force", 1);
        let is_gone = || client.next_config(place).map_ok(|next| next.get(&slot).is_none());
        match write_and_settle(client, permit, &write.optional("digest", config.digest), is_gone).await {
            Err(why) if !why.to_string().contains("hotplug problem") => return Err(why),
            _ => config = client.config(place).await?,
        }
    }
    match slot_in(&config) {
        None => Ok(Undone::TakenBack),
        Some(_) if slot_in(&client.next_config(place).await?).is_none() => Ok(Undone::AtNextStop),
        Some(slot) => Err(Error::failed(format!("it is still in the config, as {slot}"))),
    }
}

pub fn slot_of(config: &GuestConfig, volume: &Text) -> Option<String> {
    let holder = config.drives().into_iter().find(|drive| drive.volume().map(VolumeId::text) == Some(volume));
    holder.map(|drive| drive.slot)
}
