//! Refuses a fixed address that something on the same network has already.

use std::net::IpAddr;

use futures_util::future::join_all;

use super::Job;
use crate::libvirt::inspect::Seen;
use crate::libvirt::xml::Definition;
use crate::model::{Addressing, AgentState, DiskRole, GuestKey};
use crate::plan::Plan;

/// The addresses of a seed come ahead of its user data, which may be long.
const START_OF_SEED: usize = 256 << 10;

pub fn fixed(job: &Job<'_>) -> impl Iterator<Item = IpAddr> {
    let cloud = &job.spec.cloud_init;
    let v4 = cloud.ip.and_then(Addressing::fixed).map(IpAddr::from);
    v4.into_iter().chain(cloud.ip6.and_then(Addressing::fixed).map(IpAddr::from))
}

pub async fn require_free(job: &Job<'_>, new: &Definition, plan: &mut Plan) {
    // In user mode, each guest has a network to itself.
    let network = new.nics.first().and_then(|card| card.bridge.as_ref()).filter(|name| **name != "user");
    let Some(network) = network else { return };
    let is_neighbour = |seen: &&Seen| {
        let is_on_it = seen.now().nics.iter().any(|card| card.bridge.as_ref() == Some(network));
        is_on_it && seen.guest.id.key != GuestKey::Uuid(job.domain.uuid) && !seen.guest.is_template()
    };
    for address in fixed(job) {
        let mut networks = job.survey.networks.iter().flatten().filter(|it| it.handle.name == *network);
        if networks.any(|it| it.address.as_ref().is_some_and(|own| own.raw().parse() == Ok(address))) {
            plan.fail(format!("{address} is the host's own address on {network}"));
        }
        let neighbours: Vec<_> = job.survey.all_seen().filter(is_neighbour).collect();
        let answers = join_all(neighbours.iter().map(|seen| has_address(job, seen, address))).await;
        for (holder, _) in neighbours.iter().zip(answers).filter(|(_, has_it)| *has_it) {
            plan.fail(format!("{} has the address {address}", holder.guest.label()));
        }
    }
}

async fn has_address(job: &Job<'_>, seen: &Seen, address: IpAddr) -> bool {
    if let AgentState::Answering(Ok(reported)) = seen.ask_agent(job.host).await
        && reported.iter().any(|it| it.ip == address)
    {
        return true;
    }
    let seed = seen.next.drives.iter().find(|drive| drive.role() == DiskRole::CloudInit);
    let Some(seed) = seed.and_then(|drive| job.survey.chain(seen, drive).top()) else { return false };
    let start = job.host.client.download(&seed.handle, 0, START_OF_SEED).await.unwrap_or_default();
    String::from_utf8_lossy(&start).contains(&format!("\"address\": \"{address}/"))
}
