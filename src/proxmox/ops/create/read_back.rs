//! Reads a new guest back, before anything boots from it.

use super::creation::Creation;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::preflight::spec_differences::boot_disk;
use crate::proxmox::undo;

pub struct ReadBack {
    cluster: Arc<Cluster>,
    guest: NewGuest,
    size: Option<Size>,
    resumed: bool,
}

impl ReadBack {
    pub fn new(creation: &Creation<'_>, size: Option<Size>) -> Self {
        Self {
            cluster: creation.cluster.clone(),
            guest: creation.guest.clone(),
            size,
            resumed: creation.request.resumes.is_some(),
        }
    }
}

impl Step for ReadBack {
    fn about(&self) -> StepAbout {
        StepAbout::new("Check that it is unlocked, and that its disk is whole and bootable")
    }

    /// A task that died with an earlier run may have left half a disk.
    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        let proof = context.made.iter().find_map(|made| match made {
            Made::Guest { proof, .. } if proof.mark == self.guest.mark && self.resumed => Some(proof),
            _ => None,
        });
        let Some(proof) = proof else { return Sent::Done };
        match undo::remove_strays(&self.cluster.client, &self.guest.place(context), proof, permit).await {
            Ok(left) if left.is_empty() => Sent::Done,
            Ok(left) => Sent::Refused(Error::failed(format!("cannot remove {}", left.join(", ")))),
            Err(why) => Sent::Refused(why),
        }
    }

    async fn verify(&self, context: &Context) -> Result<Verification> {
        let client = &self.cluster.client;
        let (place, config) = self.guest.read(client, context).await?;
        if let Some(lock) = config.lock() {
            return Ok(Verification::NotYet(format!("its lock ({lock}) to be released")));
        }
        let Some((disk, volume)) = boot_disk(&config).and_then(|disk| Some((disk.clone(), disk.volume()?.clone())))
        else {
            return Ok(Verification::not_done("it has no disk on any storage"));
        };
        if place.is_vm() && !config.boot_order().contains(&disk.slot) {
            return Ok(Verification::not_done(format!("{} is not in its boot order", disk.slot)));
        }
        // The size in the config is only a label.
        let real = client.volume_info(&place.node, &volume).await.ok().and_then(|info| info.size.size());
        let real = real.filter(|_| place.is_vm());
        let size = real.or(disk.size).unwrap_or_default();
        if let Some(wanted) = self.size.filter(|wanted| size < *wanted) {
            return Ok(Verification::not_done(format!("{} is {}, not {}", disk.slot, size.exact(), wanted.exact())));
        }
        let label = if real.is_some() { "" } else { " by its config" };
        let (vmid, slot) = (place.vmid, disk.slot);
        Ok(Verification::noting(format!(
            "Verified: {vmid} is not locked, and is set to boot from {slot}, {volume}, of {size}{label}."
        )))
    }
}
