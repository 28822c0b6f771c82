//! The steps of a clone that is made in one place and ends in another.

use crate::proxmox::ops::prelude::*;

pub fn migrate(client: &Client, guest: &NewGuest, to: &Text, storage: Option<Text>) -> WriteToNewGuest {
    let (place, target) = (&guest.planned, to.clone());
    let option = if place.is_vm() { "targetstorage" } else { "target-storage" };
    let command = storage.iter().fold(place.command("migrate").arg(to), |command, name| command.option(option, name));
    let mark = guest.mark.clone();
    WriteToNewGuest {
        client: client.clone(),
        guest: guest.clone(),
        nodes: (place.node.clone(), to.clone()),
        about: StepAbout::new(format!("Migrate {} to {to}", place.vmid)).command(command),
        write: Box::new(move |place, _| {
            let write = Write::post(place.path("migrate")).param("target", target.raw());
            write.optional(option, storage.as_ref().map(Text::raw))
        }),
        is_done: Box::new(move |config| mark.is_in(config.notes())),
    }
}

pub fn move_disk(client: &Client, guest: &NewGuest, slot: String, storage: Text) -> WriteToNewGuest {
    let place = &guest.planned;
    let command = place.command("move-disk").arg(&slot).arg(&storage).option("delete", 1);
    let (disk, goal) = (slot.clone(), storage.clone());
    WriteToNewGuest {
        client: client.clone(),
        guest: guest.clone(),
        nodes: (place.node.clone(), place.node.clone()),
        about: StepAbout::new(format!("Move {slot} to {storage}")).command(command),
        write: Box::new(move |place, config| {
            let write = Write::post(place.path("move_disk")).param("disk", &disk).param("storage", goal.raw());
            write.param("delete", 1).optional("digest", config.digest.as_ref())
        }),
        is_done: Box::new(move |config: &GuestConfig| {
            config.drive(&slot).is_some_and(|drive| drive.volume().is_some_and(|volume| storage == volume.storage()))
        }),
    }
}
