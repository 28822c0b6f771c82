use super::prelude::*;
use crate::libvirt::steps::Refresh;

pub struct RefreshPool;

impl Op for RefreshPool {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        if matches!(subject, Subject::Storage(pool) if !pool.available) { Err("not active".into()) } else { Ok(()) }
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let Target::Storage(storage) = &request.target else { return Err(Error::usage("it needs a storage")) };
        let mut plan = Plan::new(request, format!("Refresh the pool {}", storage.name));
        match host.client.pools().await?.into_iter().find(|pool| *pool.name() == storage.name) {
            None => plan.fail("it no longer exists"),
            Some(pool) if !pool.is_active => plan.fail("it is not active"),
            Some(pool) => {
                if let Some(folder) = &pool.folder
                    && host.client.is_absent(folder).await
                {
                    plan.fail(format!("its folder {folder} is not there"));
                } else if !pool.holds_files() {
                    plan.warn(format!("if it cannot list a {} pool, the daemon stops the pool", pool.kind));
                }
                Refresh::add(host, &pool, &mut plan);
            }
        }
        Ok(plan)
    }
}
