//! The fixed addresses and the MAC addresses that guests and nodes have.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use futures_util::future::join_all;

use crate::model::{Guest, Text, some_of};
use crate::plan::{Claim, Freshness, Plan};
use crate::proxmox::cluster::config_cache::UsesToRead;
use crate::proxmox::cluster::{Cluster, Survey};
use crate::proxmox::wire::addresses::Network;

/// Which guest or node has which address. A template never runs, so its addresses do not count.
#[derive(Default)]
pub struct Addresses {
    holders: HashMap<IpAddr, Vec<(Network, String)>>,
    macs: HashMap<String, String>,
    /// Why there may be more.
    pub gap: Option<String>,
}

impl Addresses {
    pub async fn read(cluster: &Cluster, survey: &Survey) -> Self {
        let guests: Vec<&Guest> = survey.resources.guests.iter().collect();
        let mut all = Self::of_guests(cluster, survey, &guests, Freshness::Recent).await;
        let nodes = survey.resources.nodes.iter().map(|node| &node.name);
        let of_node = async |node: &Text| {
            let member =
                survey.membership.iter().filter_map(|membership| membership.address_of(node)?.raw().parse().ok());
            let own =
                if survey.resources.is_offline(node) { Vec::new() } else { cluster.addresses_of_node(node).await };
            member.chain(own).map(|address| (address, format!("the node {node}"))).collect::<Vec<_>>()
        };
        for (address, node) in join_all(nodes.map(of_node)).await.concat() {
            all.holders.entry(address).or_default().push((Network::default(), node));
        }
        all
    }

    async fn of_guests(cluster: &Cluster, survey: &Survey, guests: &[&Guest], freshness: Freshness) -> Self {
        let (mut all, mut unread) = (Self::default(), Vec::new());
        for (guest, uses) in guests.iter().zip(cluster.uses_of(survey, guests, UsesToRead::Addresses, freshness).await)
        {
            match uses {
                Ok(uses) if uses.is_template => {}
                Ok(uses) => {
                    for (address, network) in &uses.addresses {
                        all.holders.entry(*address).or_default().push((network.clone(), guest.label()));
                    }
                    all.macs.extend(uses.macs.iter().map(|mac| (mac.raw().to_uppercase(), guest.label())));
                }
                Err(_) => unread.push(guest.label()),
            }
        }
        let hidden = || (!survey.access.sees_all_guests()).then(|| "guests may be hidden from this login".into());
        all.gap = (!unread.is_empty()).then(|| format!("{} cannot be read", some_of(&unread, 3))).or_else(hidden);
        all
    }

    pub fn holder(&self, address: IpAddr, network: &Network) -> Option<&str> {
        self.holders.get(&address)?.iter().find(|(its, _)| its.may_be(network)).map(|(_, holder)| holder.as_str())
    }

    pub fn holder_of_mac(&self, mac: &Text) -> Option<&str> {
        self.macs.get(&mac.raw().to_uppercase()).map(String::as_str)
    }

    fn clashes(&self, addresses: &[(IpAddr, Network)], macs: &[Text]) -> Vec<String> {
        let addresses =
            addresses.iter().map(|(address, network)| (address.to_string(), self.holder(*address, network)));
        let macs = macs.iter().map(|mac| (mac.to_string(), self.holder_of_mac(mac)));
        let clash =
            |(address, holder): (String, Option<&str>)| Some(format!("{} already has the address {address}", holder?));
        addresses.chain(macs).filter_map(clash).collect()
    }

    /// Refuses the plan unless these addresses are free, and reserves them for its new guest.
    pub fn reserve(
        &self,
        cluster: &Arc<Cluster>,
        survey: &Survey,
        addresses: Vec<(IpAddr, Network)>,
        macs: Vec<Text>,
        plan: &mut Plan,
    ) {
        if addresses.is_empty() && macs.is_empty() {
            return;
        }
        match (&self.clashes(&addresses, &macs)[..], &self.gap) {
            ([], None) => plan.pass("no other guest or node is configured with its address"),
            ([], Some(gap)) => plan.not_checked(format!("whether its address is free: {gap}")),
            (clashes, _) => plan.fail(clashes.join("; ")),
        }
        let claims = addresses.iter().map(|(address, _)| Claim::Address(*address));
        for claim in claims.chain(macs.iter().cloned().map(Claim::Mac)) {
            plan.holds(claim);
        }
        // Reading every guest again for each clone of a series would cost too much. There, only new guests are read.
        let is_of_series = plan.request().part.is_some();
        let is_settled = |guest: &&Guest| is_of_series && guest.lock.is_none() && guest.name.is_some();
        let earlier: Vec<u32> =
            survey.resources.guests.iter().filter(is_settled).filter_map(|guest| guest.id.vmid()).collect();
        let wanted = Arc::new((cluster.clone(), earlier, addresses, macs));
        plan.assumes(move || {
            let wanted = wanted.clone();
            async move {
                let (cluster, earlier, addresses, macs) = &*wanted;
                let survey = cluster.fresh_survey().await?;
                let is_new = |guest: &&Guest| earlier.binary_search(&guest.id.vmid().unwrap_or_default()).is_err();
                let newer: Vec<&Guest> = survey.resources.guests.iter().filter(is_new).collect();
                Ok(Self::of_guests(cluster, &survey, &newer, Freshness::Now).await.clashes(addresses, macs))
            }
        });
    }
}
