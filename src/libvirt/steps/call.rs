use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::libvirt::client::{Client, sent};
use crate::libvirt::host::Host;
use crate::libvirt::rpc::procedures::Write;
use crate::libvirt::rpc::{Domain, Encode};
use crate::model::{Error, Result, StepAbout, Text};
use crate::plan::{Context, Look, Permit, Sent, Step};

type Looker<A> = Box<dyn Fn(Arc<Client>, A) -> BoxFuture<'static, Result<Look>> + Send + Sync>;

/// One call, and the reading that proves it.
pub struct Call<A> {
    client: Arc<Client>,
    about: StepAbout,
    procedure: Write<A>,
    arguments: A,
    look: Looker<A>,
    must_be_off: Option<Domain>,
}

impl<A: Clone> Call<A> {
    pub fn new<F: Future<Output = Result<Look>> + Send + 'static>(
        host: &Host,
        about: StepAbout,
        (procedure, arguments): (Write<A>, A),
        look: impl Fn(Arc<Client>, A) -> F + Send + Sync + 'static,
    ) -> Self {
        let look: Looker<A> = Box::new(move |client, arguments| look(client, arguments).boxed());
        Self { client: host.client.clone(), about, procedure, arguments, look, must_be_off: None }
    }

    pub fn only_while_off(self, domain: &Domain) -> Self {
        Self { must_be_off: Some(domain.clone()), ..self }
    }
}

/// A plan may wait for its confirmation for any time.
pub(super) async fn still_off(client: &Client, domain: Option<&Domain>) -> Result<()> {
    match domain {
        Some(domain) if client.status(domain).await?.is_up() => {
            Err(Error::refused(format!("{} has been started since this plan was made", domain.name)))
        }
        _ => Ok(()),
    }
}

#[async_trait]
impl<A: Encode + Clone + Send + Sync> Step for Call<A> {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match still_off(&self.client, self.must_be_off.as_ref()).await {
            Ok(()) => sent(self.client.write(permit, &self.procedure, &self.arguments).await),
            Err(why) => Sent::Refused(why),
        }
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        (self.look)(self.client.clone(), self.arguments.clone()).await
    }
}

/// Carries a change of a device over to the running guest. Its definition has it already, so a refusal only delays it.
pub struct Live {
    client: Arc<Client>,
    about: StepAbout,
    procedure: Write<(Domain, Text, u32)>,
    arguments: (Domain, Text, u32),
    fault: OnceLock<Error>,
}

impl Live {
    pub fn new(
        host: &Host,
        title: String,
        procedure: Write<(Domain, Text, u32)>,
        domain: &Domain,
        device: Text,
    ) -> Self {
        const RUNNING_GUEST: u32 = 1;
        let arguments = (domain.clone(), device, RUNNING_GUEST);
        Self { client: host.client.clone(), about: StepAbout::new(title), procedure, arguments, fault: OnceLock::new() }
    }
}

#[async_trait]
impl Step for Live {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        let deadline = Duration::from_secs(60);
        if let Err(why) = self.client.write_within(deadline, permit, &self.procedure, &self.arguments).await {
            self.fault.get_or_init(|| why);
        }
        Sent::Done
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        Ok(self.fault.get().map_or(Look::done(), |why| Look::noting(format!("It waits for the next start: {why}"))))
    }
}
