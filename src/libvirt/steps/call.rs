use std::sync::atomic::{AtomicBool, Ordering};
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

type Reading<A, T> = Box<dyn Fn(Arc<Client>, A) -> BoxFuture<'static, Result<T>> + Send + Sync>;

/// One call, and the reading that proves it.
pub struct Call<A> {
    client: Arc<Client>,
    about: StepAbout,
    procedure: Write<A>,
    arguments: A,
    look: Reading<A, Look>,
    guard: Option<Reading<A, ()>>,
    /// Whether `look` may be believed.
    can_be_seen: AtomicBool,
}

impl<A: Clone> Call<A> {
    pub fn new<F: Future<Output = Result<Look>> + Send + 'static>(
        host: &Host,
        about: StepAbout,
        (procedure, arguments): (Write<A>, A),
        look: impl Fn(Arc<Client>, A) -> F + Send + Sync + 'static,
    ) -> Self {
        let look: Reading<A, Look> = Box::new(move |client, arguments| look(client, arguments).boxed());
        Self { client: host.client.clone(), about, procedure, arguments, look, guard: None, can_be_seen: true.into() }
    }

    pub fn only_while_off(self, domain: &Domain) -> Self {
        let domain = domain.clone();
        self.only_if(move |client, _| {
            let domain = domain.clone();
            async move { still_off(&client, Some(&domain)).await }
        })
    }

    /// Checked just before the call is made.
    pub fn only_if<F: Future<Output = Result<()>> + Send + 'static>(
        self,
        guard: impl Fn(Arc<Client>, A) -> F + Send + Sync + 'static,
    ) -> Self {
        let guard: Reading<A, ()> = Box::new(move |client, arguments| guard(client, arguments).boxed());
        Self { guard: Some(guard), ..self }
    }

    /// For a call after which all may look as it did before.
    pub fn needing_an_answer(self) -> Self {
        Self { can_be_seen: false.into(), ..self }
    }
}

/// The daemon goes on with a call that nobody waits for.
pub(super) async fn until_cancelled(context: &Context, write: impl Future<Output = Result<()>>) -> Sent {
    let ended = context.cancel.run_until_cancelled(write).await;
    ended.map_or_else(|| Sent::Unknown(Error::failed("stopped waiting; the daemon goes on with it")), sent)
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

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        if let Some(guard) = &self.guard
            && let Err(why) = guard(self.client.clone(), self.arguments.clone()).await
        {
            return Sent::Refused(why);
        }
        let ended = until_cancelled(context, self.client.write(permit, &self.procedure, &self.arguments)).await;
        self.can_be_seen.fetch_or(matches!(ended, Sent::Done), Ordering::Relaxed);
        ended
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        if !self.can_be_seen.load(Ordering::Relaxed) {
            return Ok(Look::NotYet("the daemon's answer".into()));
        }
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use tokio::io::AsyncWriteExt;
    use tokio::net::UnixListener;

    use super::*;
    use crate::libvirt::rpc::procedures::REVERT_TO_SNAPSHOT;
    use crate::libvirt::rpc::{Frame, SnapshotRef};
    use crate::plan::Gate;

    /// A rollback after which all looks well, sent to a daemon that hangs up on the call after its last answer.
    fn rollback(folder: &Path, answers: usize) -> Call<(SnapshotRef, u32)> {
        let socket = folder.join("sock");
        let listener = UnixListener::bind(&socket).unwrap();
        tokio::spawn(async move {
            let mut client = listener.accept().await.unwrap().0;
            for _ in 0..answers {
                let call = Frame::read(&mut client).await.unwrap();
                client.write_all(&call.answer(0u32.encoded())).await.unwrap();
            }
            drop(Frame::read(&mut client).await);
        });
        Call {
            client: Client::new(format!("qemu+unix:///session?socket={}", socket.display()).parse().unwrap()).into(),
            about: StepAbout::new("Roll back"),
            procedure: REVERT_TO_SNAPSHOT,
            arguments: Default::default(),
            look: Box::new(|_, _| async { Ok(Look::done()) }.boxed()),
            guard: None,
            can_be_seen: true.into(),
        }
    }

    /// The calls that open a connection.
    const GREETING: usize = 2;

    async fn run(step: impl Step) -> (Sent, Look) {
        let context = Context { made: Vec::new(), task: None, report: Arc::new(drop), cancel: Default::default() };
        let ended = step.send(&Gate { read_only: false }.permit().unwrap(), &context).await;
        (ended, step.look(&context).await.unwrap())
    }

    #[tokio::test]
    async fn a_call_that_needs_an_answer_is_not_believed_without_one() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let answered = run(rollback(folders[0].path(), GREETING + 1).needing_an_answer()).await;
        assert!(matches!(answered, (Sent::Done, Look::Done { .. })), "{answered:?}");
        let lost = run(rollback(folders[1].path(), GREETING).needing_an_answer()).await;
        assert!(matches!(lost, (Sent::Unknown(_), Look::NotYet(_))), "{lost:?}");
    }

    #[tokio::test]
    async fn a_guard_keeps_the_call_from_being_made() {
        let folder = tempfile::tempdir().unwrap();
        let step = rollback(folder.path(), GREETING + 1).only_if(|_, _| async { Err(Error::refused("changed")) });
        assert!(matches!(run(step).await.0, Sent::Refused(why) if why.message == "changed"));
    }
}
