use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep_until};

use crate::model::{Result, StepAbout};
use crate::plan::{Context, Permit, Sent, Step, Verification};
use crate::proxmox::client::{Client, Write};

/// A write that is known when the plan is made, or none, and the read that verifies it.
pub struct WriteAndVerify {
    client: Client,
    about: StepAbout,
    write: Option<Write>,
    verify: Box<dyn Fn(Client) -> BoxFuture<'static, Result<Verification>> + Send + Sync>,
    timeout: Duration,
    abortable: bool,
    not_before: Option<Instant>,
}

impl WriteAndVerify {
    /// `verify` is given the client and a copy of `about_what` each time.
    pub fn new<T, F>(client: &Client, about: StepAbout, about_what: T, verify: fn(Client, T) -> F) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Verification>> + Send + 'static,
    {
        let verify = Box::new(move |client| Box::pin(verify(client, about_what.clone())) as BoxFuture<'static, _>);
        Self {
            client: client.clone(),
            about,
            write: None,
            verify,
            timeout: Duration::from_secs(20),
            abortable: false,
            not_before: None,
        }
    }

    pub fn after(self, write: Write) -> Self {
        Self { write: Some(write), ..self }
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Delays the write until that time.
    pub fn not_before(self, not_before: Option<Instant>) -> Self {
        Self { not_before, ..self }
    }

    pub fn abortable(self) -> Self {
        Self { abortable: true, ..self }
    }
}

impl Step for WriteAndVerify {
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

    async fn verify(&self, _: &Context) -> Result<Verification> {
        (self.verify)(self.client.clone()).await
    }

    fn timeout(&self) -> Duration {
        self.timeout
    }

    fn is_abortable(&self) -> bool {
        self.abortable
    }
}
