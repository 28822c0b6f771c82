use super::prelude::*;

pub struct StartPool;

impl Op for StartPool {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        if matches!(subject, Subject::Storage(pool) if pool.available) { Err("already active".into()) } else { Ok(()) }
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let Target::Storage(storage) = &request.target else { return Err(Error::usage("it needs a storage")) };
        let mut plan = Plan::new(request, format!("Start the pool {}", storage.name));
        match host.client.pools().await?.into_iter().find(|pool| *pool.name() == storage.name) {
            None => plan.fail("it no longer exists"),
            Some(pool) if pool.is_active => plan.say("It is already active."),
            Some(pool) => {
                plan.touches(Touch::Storage(pool.name().clone()));
                let about = StepAbout::new("Start it").command(host.virsh("pool-start").arg(pool.name()));
                let start = (writes::START_POOL, (pool.handle, 0));
                plan.step(Call::new(host, about, start, |client, (handle, _)| async move {
                    let is_active = client.pools().await?.iter().any(|it| it.handle == handle && it.is_active);
                    Ok(if is_active { Verification::done() } else { Verification::NotYet("the pool".into()) })
                }));
            }
        }
        Ok(plan)
    }
}
