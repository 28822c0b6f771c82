use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep_until};

use crate::model::{Result, StepAbout};
use crate::plan::{Context, Look, Permit, Sent, Step};
use crate::proxmox::client::{Client, Write};

/// A write that is known when the plan is made, or none, and the read that verifies it.
pub struct Verified {
    client: Client,
    about: StepAbout,
    write: Option<Write>,
    look: Box<dyn Fn(Client) -> BoxFuture<'static, Result<Look>> + Send + Sync>,
    patience: Duration,
    abortable: bool,
    not_before: Option<Instant>,
}

impl Verified {
    /// `look` is given the client and a copy of `about_what` each time.
    pub fn new<T, F>(client: &Client, about: StepAbout, about_what: T, look: fn(Client, T) -> F) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Look>> + Send + 'static,
    {
        let look = Box::new(move |client| Box::pin(look(client, about_what.clone())) as BoxFuture<'static, _>);
        Self {
            client: client.clone(),
            about,
            write: None,
            look,
            patience: Duration::from_secs(20),
            abortable: false,
            not_before: None,
        }
    }

    pub fn after(self, write: Write) -> Self {
        Self { write: Some(write), ..self }
    }

    pub fn patient(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Delays the write until that time.
    pub fn not_before(self, not_before: Option<Instant>) -> Self {
        Self { not_before, ..self }
    }

    pub fn abortable(self) -> Self {
        Self { abortable: true, ..self }
    }
}

impl Step for Verified {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        if let Some(moment) = self.not_before {
            sleep_until(moment).await;
        }
        match &self.write {
            Some(write) => self.client.write(permit, write).await,
            None => Sent::Done,
        }
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        (self.look)(self.client.clone()).await
    }

    fn patience(&self) -> Duration {
        self.patience
    }

    fn is_abortable(&self) -> bool {
        self.abortable
    }
}
