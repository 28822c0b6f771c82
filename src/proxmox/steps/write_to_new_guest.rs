use std::time::Duration;

use super::NewGuest;
use crate::model::{Error, Result, StepAbout, Text};
use crate::plan::{Context, Permit, Sent, Step, Verification};
use crate::proxmox::client::{Client, GuestLocation, Write};
use crate::proxmox::wire::GuestConfig;

type MakeWrite = Box<dyn Fn(&GuestLocation, &GuestConfig) -> Write + Send + Sync>;

/// A write to the plan's new guest. It is sent only if the guest still has the plan's mark.
pub struct WriteToNewGuest {
    pub client: Client,
    pub guest: NewGuest,
    /// Its node before the write, and after.
    pub nodes: (Text, Text),
    pub about: StepAbout,
    pub write: MakeWrite,
    pub is_done: Box<dyn Fn(&GuestConfig) -> bool + Send + Sync>,
}

impl Step for WriteToNewGuest {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        let place = GuestLocation { node: self.nodes.0.clone(), ..self.guest.place(context) };
        match self.client.next_config(&place).await {
            Ok(config) if self.guest.mark.is_in(config.notes()) => {
                self.client.write(permit, &(self.write)(&place, &config)).await
            }
            Ok(_) => Sent::Refused(Error::refused(format!("VMID {} is someone else's guest", place.vmid))),
            Err(why) => Sent::Refused(why),
        }
    }

    async fn verify(&self, context: &Context) -> Result<Verification> {
        let place = GuestLocation { node: self.nodes.1.clone(), ..self.guest.place(context) };
        Ok(match self.client.next_config(&place).await {
            Ok(config) if config.lock().is_none() && (self.is_done)(&config) => Verification::done(),
            Ok(_) => Verification::NotYet(format!("the config of {} to show the change", place.vmid)),
            Err(why) if why.is_transient() => return Err(why),
            Err(why) => Verification::NotYet(format!("{} to appear on {} ({why})", place.vmid, place.node)),
        })
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(60)
    }

    fn is_abortable(&self) -> bool {
        true
    }
}
