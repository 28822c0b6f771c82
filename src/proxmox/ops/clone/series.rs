//! Turns a request for several clones into one request each, with its own name, VMID and address.

use super::{COUNT, IP, NAME, NUMBER, Order, PREFERRED_VMID, VMID, address, default_name, is_name_taken};
use crate::model::{Error, GuestKind, Part, Request, Result, names};
use crate::proxmox::client::{Client, Place};
use crate::proxmox::cluster::{Cluster, Survey};
use crate::proxmox::inspect::guest_of;

pub async fn expand(cluster: &Cluster, request: &Request, order: Order) -> Result<Vec<Request>> {
    let (client, survey) = (&cluster.client, cluster.survey().await?);
    let source = survey.guest(guest_of(request)?)?;
    let gateway = match (order.address.gateway, order.address.ip) {
        (None, Some(ip)) => {
            let config = client.config(&Place::of(source)?).await.ok();
            config.and_then(|config| address::own_gateway(&config, source.kind == GuestKind::Vm, ip))
        }
        (gateway, _) => gateway,
    };
    let (field, vmids) = match order.vmid {
        Some(first) => (&VMID, (first..).take(order.count).collect()),
        None => (&PREFERRED_VMID, free_vmids(client, &survey, client.next_vmid().await?, order.count).await?),
    };
    let stem = order.name.unwrap_or_else(|| default_name(source));
    let free_names = numbered(&stem).filter(|name| !is_name_taken(&survey, name));
    // The server lets only a stopped VM be cloned several times at once.
    let in_turn = source.status.is_up() || source.kind != GuestKind::Vm;
    let part = |(index, (vmid, name)): (usize, (u32, String))| {
        let name = names::guest_name(&name).map_err(|why| Error::usage(format!("{}: {why}", NAME.name)))?;
        let ip = order.address.ip.map(|ip| ip.plus(index, gateway)).transpose();
        let ip = ip.map_err(|why| Error::usage(format!("{}: {why}", IP.name)))?.map(|ip| ip.to_string());
        let request = request.clone().with(&COUNT, "").with(&NUMBER, index + 1).with(field, vmid);
        Ok(request.with(&NAME, &name).with(&IP, ip.unwrap_or_default()).into_part(Part { label: name, in_turn }))
    };
    vmids.into_iter().zip(free_names).enumerate().map(part).collect()
}

/// The first free VMIDs from `first` on. The server is asked too, since this login may not see every guest.
pub async fn free_vmids(client: &Client, survey: &Survey, first: u32, count: usize) -> Result<Vec<u32>> {
    let mut free = Vec::new();
    for vmid in (first..).filter(|vmid| survey.resources.guest(*vmid).is_none()) {
        if free.len() == count {
            break;
        } else if client.is_vmid_free(vmid).await? {
            free.push(vmid);
        }
    }
    Ok(free)
}

/// `web` gives `web-1`, `web-2`…, and `web08.example.org` gives itself, `web09.example.org`…
fn numbered(name: &str) -> impl Iterator<Item = String> {
    let (host, domain) = name.split_at(name.find('.').unwrap_or(name.len()));
    let (stem, digits) = host.split_at(host.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (stem, domain, first, width) = match digits.parse::<u32>() {
        // The default name of a clone of `ubuntu-24.04` has a dot, but no domain.
        _ if name.ends_with("-clone") => (format!("{name}-"), "", 1, 1),
        Ok(first) => (stem.to_owned(), domain, u64::from(first), digits.len()),
        Err(_) => (format!("{host}-"), domain, 1, 1),
    };
    (first..).map(move |number| format!("{stem}{number:0width$}{domain}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_gets_a_number_or_counts_on_from_its_own() {
        let two = |name| super::numbered(name).take(2).collect::<Vec<_>>();
        assert_eq!(two("web"), ["web-1", "web-2"]);
        assert_eq!(two("web09.example.org"), ["web09.example.org", "web10.example.org"]);
        assert_eq!(two("ubuntu-24.04-clone"), ["ubuntu-24.04-clone-1", "ubuntu-24.04-clone-2"]);
    }
}
