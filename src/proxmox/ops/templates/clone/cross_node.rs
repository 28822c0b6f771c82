//! The steps of a clone that is made in one place and ends in another.

use crate::plan::NodeStorage;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::steps::WriteToNewGuest;

/// Makes the clone. First it records the volumes named after its VMID on each storage that it will pass through, which
/// an undo must keep.
pub struct MakeAcrossNodes {
    pub make: MakeGuest,
    /// Node and storage.
    pub visited: Vec<(Text, Text)>,
}

impl Step for MakeAcrossNodes {
    fn about(&self) -> StepAbout {
        self.make.about()
    }

    async fn claim(&self, context: &Context) -> Result<Option<Made>> {
        let mut claim = self.make.claim(context).await?;
        if let Some(Made::Guest { guest, proof }) = &mut claim
            && let Some(vmid) = guest.vmid()
        {
            for (node, storage) in self.visited.clone() {
                if let Ok(volumes) = self.make.client.volumes_of(&node, storage.raw(), vmid).await {
                    let preexisting = volumes.into_iter().map(|volume| volume.id).collect();
                    proof.storages.push(NodeStorage { node, storage, preexisting });
                }
            }
        }
        Ok(claim)
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        self.make.send(permit, context).await
    }

    async fn verify(&self, context: &Context) -> Result<Verification> {
        self.make.verify(context).await
    }

    fn timeout(&self) -> Duration {
        self.make.timeout()
    }

    fn is_abortable(&self) -> bool {
        self.make.is_abortable()
    }

    fn is_lost_race(&self, why: &Error) -> bool {
        self.make.is_lost_race(why)
    }
}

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
