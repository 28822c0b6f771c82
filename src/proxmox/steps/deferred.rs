use std::sync::OnceLock;
use std::time::Duration;

use super::NewGuest;
use crate::model::{Error, Result, StepAbout};
use crate::plan::{Context, DynStep, Made, Permit, Sent, Step, Verification};
use crate::proxmox::client::{Client, GuestLocation};
use crate::proxmox::wire::GuestConfig;

type Build = dyn Fn(&GuestLocation, &GuestConfig) -> Result<Option<Box<dyn DynStep>>> + Send + Sync;

/// A step on a new guest. It is built only when it is about to run, because only then is the VMID certain.
/// Only its claim, its write and its verdict count: what it says on success is dropped.
pub struct DeferredStep {
    client: Client,
    guest: NewGuest,
    about: StepAbout,
    build: Box<Build>,
    step: OnceLock<Option<Box<dyn DynStep>>>,
}

impl DeferredStep {
    /// `build` gives `None` when the config shows that an earlier run has done the step.
    pub fn new<S: Step + 'static>(
        client: &Client,
        guest: &NewGuest,
        about: StepAbout,
        build: impl Fn(&GuestLocation, &GuestConfig) -> Result<Option<S>> + Send + Sync + 'static,
    ) -> Self {
        let build: Box<Build> =
            Box::new(move |place, config| Ok(build(place, config)?.map(|step| Box::new(step) as _)));
        Self { client: client.clone(), guest: guest.clone(), about, build, step: OnceLock::new() }
    }

    fn step(&self) -> Option<&dyn DynStep> {
        self.step.get()?.as_deref()
    }
}

impl Step for DeferredStep {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn claim(&self, context: &Context) -> Result<Option<Made>> {
        let (place, config) = self.guest.read(&self.client, context).await?;
        let built = (self.build)(&place, &config)?;
        match self.step.get_or_init(|| built) {
            Some(step) => step.claim(context).await,
            None => Ok(None),
        }
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        match self.step() {
            Some(step) => step.send(permit, context).await,
            None => Sent::Done,
        }
    }

    async fn verify(&self, context: &Context) -> Result<Verification> {
        let Some(step) = self.step() else { return Ok(Verification::done()) };
        Ok(match step.verify(context).await? {
            Verification::Done { made, .. } => Verification::Done { made, notes: Vec::new() },
            other => other,
        })
    }

    fn timeout(&self) -> Duration {
        self.step().map(DynStep::timeout).unwrap_or_default()
    }

    fn is_abortable(&self) -> bool {
        self.step().is_some_and(DynStep::is_abortable)
    }

    fn is_lost_race(&self, why: &Error) -> bool {
        self.step().is_some_and(|step| step.is_lost_race(why))
    }
}

impl NewGuest {
    /// The guest's location and config, after checking that the config still has this plan's mark.
    pub async fn read(&self, client: &Client, context: &Context) -> Result<(GuestLocation, GuestConfig)> {
        let place = self.place(context);
        let config = client.next_config(&place).await?;
        if !self.mark.is_in(config.notes()) {
            return Err(Error::failed(format!("{} no longer has this plan's id in its notes", place.vmid)));
        }
        Ok((place, config))
    }
}
