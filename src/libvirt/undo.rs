//! Takes back what a plan made. A plan's domain has a UUID, and its volumes have names, that come from its mark.

use super::host::Host;
use super::rpc::procedures as call;
use super::steps::KeptState;
use super::survey::{Except, Survey};
use crate::model::{Error, GuestKey, Result, Text};
use crate::plan::{Made, Permit, Undone};

pub async fn take_back(host: &Host, made: &Made, permit: &Permit) -> Result<Undone> {
    match made {
        Made::Guest { guest, .. } => domain(host, guest.key, permit).await,
        Made::Volume { volume: id, .. } => volume(host, id, permit).await,
        Made::Disk { .. } | Made::Import { .. } | Made::Setting { .. } => {
            Err(Error::failed("no plan on libvirt makes that"))
        }
    }
}

async fn domain(host: &Host, key: GuestKey, permit: &Permit) -> Result<Undone> {
    let (client, GuestKey::Uuid(uuid)) = (&host.client, key) else { return Ok(Undone::NothingThere) };
    let Some(domain) = client.find_domain(uuid).await? else { return Ok(Undone::NothingThere) };
    if client.status(&domain).await?.is_up() {
        client.write(permit, &call::CUT_POWER, &domain).await?;
    }
    let survey = Survey::search(host, permit).await?;
    let kept = KeptState::of(&survey, survey.seen(key).map_err(Error::failed)?, false);
    client.write(permit, &call::UNDEFINE, &(domain, kept.flags())).await.map(|()| Undone::TakenBack)
}

async fn volume(host: &Host, id: &Text, permit: &Permit) -> Result<Undone> {
    let survey = Survey::search(host, permit).await?;
    let Some(volume) = survey.volume(id.raw()) else {
        let pool = id.raw().rsplit_once(':').and_then(|(pool, _)| survey.pool(pool));
        return match pool.filter(|pool| !pool.is_active) {
            Some(pool) => Err(Error::failed(format!("the pool {} is not active", pool.name()))),
            None => match pool.and_then(|pool| survey.stale.get(pool.name())) {
                Some(why) => Err(Error::failed(why.clone())),
                None => Ok(Undone::NothingThere),
            },
        };
    };
    match survey.why_keep(&volume.path, Except::default()) {
        // A base image is there for every plan.
        Some(_) if volume.path.is_base() => Ok(Undone::NothingThere),
        Some(users) => Err(Error::refused(users)),
        None => host
            .client
            .write(permit, &call::DELETE_VOLUME, &(volume.handle.clone(), 0))
            .await
            .map(|()| Undone::TakenBack),
    }
}
