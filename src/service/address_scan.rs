//! Finding a guest by its address. No list has addresses, so each guest is asked, and only on request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::Source;
use crate::model::{
    AddressScanCount, Error, Filter, Guest, GuestKey, Inventory, Network, NodeStatus, Result, Subject, Text,
};

/// The client lets only two at a time wait for any one node's agents.
const AT_ONCE: usize = 8;

/// What the scans so far have found.
#[derive(Default)]
pub struct Networks(Mutex<HashMap<GuestKey, Arc<Network>>>);

impl Source {
    /// Gives each guest the addresses that were last found for it.
    pub fn add_networks(&self, guests: &mut [Guest]) {
        let known = self.networks.0.lock();
        if !known.is_empty() {
            guests.iter_mut().for_each(|guest| guest.network = known.get(&guest.id.key).cloned());
        }
    }

    /// Reads the addresses of the guests that the filter's other terms leave. Dropping it cancels it.
    pub async fn scan_for(
        &self,
        filter: &Filter,
        inventory: &Inventory,
        report: impl Fn(&AddressScanCount),
    ) -> AddressScanCount {
        let Some((rest, asks_guests)) = filter.before_scan() else { return AddressScanCount::default() };
        self.networks.0.lock().retain(|key, _| inventory.guest(*key).is_some());
        let guests: Vec<_> = {
            let mut matches = rest.matcher();
            inventory.guests.iter().filter(|guest| matches(Subject::Guest(guest))).collect()
        };
        let offline = inventory.nodes.iter().filter(|node| node.status == NodeStatus::Offline);
        let lost = Mutex::new(offline.map(|node| node.name.clone()).collect());
        let mut tally = AddressScanCount { total: guests.len(), ..AddressScanCount::default() };
        let read = |index: usize| self.read_network(guests[index], asks_guests, &lost);
        let mut reads = stream::iter(0..guests.len()).map(read).buffer_unordered(AT_ONCE);
        report(&tally);
        while let Some(is_silent) = reads.next().await {
            match is_silent {
                Ok(is_silent) => tally.silent += usize::from(is_silent),
                Err(why) => {
                    tally.unread += 1;
                    tally.first_fault.get_or_insert(why.to_string());
                }
            }
            tally.done += 1;
            report(&tally);
        }
        tally
    }

    /// Says whether the guest was silent. A node that does not answer once is not waited for again.
    async fn read_network(&self, guest: &Guest, asks_guests: bool, lost: &Mutex<HashSet<Text>>) -> Result<bool> {
        let is_lost = lost.lock().contains(&guest.node);
        let network = match is_lost {
            true => Err(Error::failed(format!("{} does not answer", guest.node))),
            false => self.system.network(guest, asks_guests && guest.status.is_up()).await,
        };
        self.networks.0.lock().remove(&guest.id.key);
        lost.lock().extend(network.as_ref().is_err_and(Error::is_transient).then(|| guest.node.clone()));
        let network = network?;
        let is_silent = network.silence.is_some();
        self.networks.0.lock().insert(guest.id.key, Arc::new(network));
        Ok(is_silent)
    }
}
