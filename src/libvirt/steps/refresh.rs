use std::time::Duration;

use super::prelude::*;
use crate::libvirt::xml::{Listed, Pool};
use crate::plan::Progress;

/// Refreshes a pool.
pub struct Refresh {
    client: Arc<Client>,
    pool: Pool,
    about: StepAbout,
}

impl Refresh {
    pub fn add(host: &Host, pool: &Pool, plan: &mut Plan) {
        let about = StepAbout::new(format!("Refresh the content list of the pool {}", pool.name()));
        let about = about.command(host.virsh("pool-refresh").arg(pool.name()));
        plan.touches(Touch::Storage(pool.name().clone()));
        plan.step(Self { client: host.client.clone(), pool: pool.clone(), about });
    }
}

impl Step for Refresh {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        sent(refresh(&self.client, &self.pool, permit, context).await)
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        let is_active = self.client.pools().await?.iter().any(|it| it.handle == self.pool.handle && it.is_active);
        Ok(if is_active { Verification::done() } else { Verification::not_done("the pool is no longer active") })
    }
}

/// The daemon acts on a volume only as its pool has listed it.
pub(super) async fn list_if_needed(
    host: &Host,
    survey: &Survey,
    volume: &Volume,
    permit: &Permit,
    context: &Context,
) -> Result<()> {
    match survey.pool(volume.handle.pool.raw()).filter(|_| volume.listing != Listed::Rightly) {
        Some(pool) => refresh(&host.client, pool, permit, context).await,
        None => Ok(()),
    }
}

/// Waits for as long as another copy into the pool keeps it from being listed.
pub(super) async fn refresh(client: &Client, pool: &Pool, permit: &Permit, context: &Context) -> Result<()> {
    loop {
        match client.refresh(permit, pool).await {
            Err(why) if why.message.contains("asynchronous jobs") => {
                (context.report)(Progress::Waiting(format!("waiting for another copy into {} to end", pool.name())));
                let pause = tokio::time::sleep(Duration::from_secs(1));
                context.cancel.run_until_cancelled(pause).await.ok_or(Error::refused("cancelled"))?;
            }
            ended => return ended,
        }
    }
}
