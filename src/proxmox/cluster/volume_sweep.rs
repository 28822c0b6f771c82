//! One pass over the guests' configs, indexed by the names of volumes. The plans of a batch share it, so that each
//! looks only at the few guests that might use its volumes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{MappedMutexGuard, MutexGuard};

use super::config_cache::{Referent, Uses, UsesToRead};
use super::{Cluster, Survey};
use crate::model::{Guest, Known, Result, Text};
use crate::plan::Freshness;
use crate::proxmox::wire::VolumeId;

pub struct Sweep {
    pub survey: Arc<Survey>,
    began: Instant,
    /// How long its reads have taken.
    took: Duration,
    /// Each node that has guests, with those that have not been read. A node is read once it can reach a volume.
    unread: BTreeMap<Text, Vec<u32>>,
    uses: HashMap<u32, Known<Arc<Uses>>>,
    /// The guests that name a volume or are linked clones of it, by the name that it has on its storage.
    by_name: HashMap<String, Vec<u32>>,
    /// The guests that could not be read or that name a path, and so might use any volume.
    unindexed: Vec<u32>,
}

impl Sweep {
    /// The last sweep if it is fresh enough, or else a new one.
    pub async fn shared(cluster: &Cluster, freshness: Freshness) -> Result<MappedMutexGuard<'_, Self>> {
        let oldest = cluster.oldest_usable(Instant::now(), freshness).await;
        let mut last = cluster.configs.sweep.lock().await;
        // A running batch spends no more time on sweeps than between them, however many guests the cluster has.
        let is_shared = |sweep: &Self| match freshness {
            Freshness::Since(confirmed) => sweep.began >= confirmed && sweep.began.elapsed() <= sweep.took * 2,
            Freshness::Recent | Freshness::Now => false,
        };
        let sweep = match last.take().filter(|sweep| sweep.began >= oldest || is_shared(sweep)) {
            Some(sweep) => sweep,
            None => Self::begin(cluster, freshness).await?,
        };
        Ok(MutexGuard::map(last, |last| last.insert(sweep)))
    }

    async fn begin(cluster: &Cluster, freshness: Freshness) -> Result<Self> {
        let began = Instant::now();
        let survey =
            if freshness == Freshness::Recent { cluster.survey().await } else { cluster.fresh_survey().await }?;
        let mut unread = BTreeMap::<Text, Vec<u32>>::new();
        for guest in &survey.resources.guests {
            unread.entry(guest.node.clone()).or_default().extend(guest.id.vmid());
        }
        let took = began.elapsed();
        Ok(Self { survey, began, took, unread, uses: [].into(), by_name: [].into(), unindexed: Vec::new() })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Text> {
        self.unread.keys()
    }

    /// Includes each guest on `nodes` that might use the volume, and its `owner`, with what their configs name.
    pub async fn possible_users(
        &mut self,
        cluster: &Cluster,
        volume: &VolumeId,
        nodes: &[Text],
        owner: Option<&Guest>,
        freshness: Freshness,
    ) -> BTreeMap<u32, Known<Arc<Uses>>> {
        let began = Instant::now();
        let survey = self.survey.clone();
        let mut vmids: Vec<u32> = owner.and_then(|guest| guest.id.vmid()).into_iter().collect();
        for node in nodes {
            vmids.extend(self.unread.get(node).into_iter().flatten());
        }
        vmids.sort_unstable();
        vmids.dedup();
        vmids.retain(|vmid| !self.uses.contains_key(vmid));
        let guests: Vec<_> = vmids.iter().filter_map(|vmid| survey.resources.guest(*vmid)).collect();
        for (vmid, uses) in
            vmids.into_iter().zip(cluster.uses_of(&survey, &guests, UsesToRead::Volumes, freshness).await)
        {
            self.add(vmid, uses);
        }
        self.unread.extend(nodes.iter().map(|node| (node.clone(), Vec::new())));
        if !guests.is_empty() {
            self.took += began.elapsed();
        }
        let named = self.by_name.get(&volume.name_on_storage()).into_iter().flatten();
        named.chain(&self.unindexed).filter_map(|vmid| Some((*vmid, self.uses.get(vmid)?.clone()))).collect()
    }

    fn add(&mut self, vmid: u32, uses: Known<Arc<Uses>>) {
        let mut is_indexed = uses.is_ok();
        for reference in uses.iter().flat_map(|uses| uses.references.iter().flatten()) {
            match &reference.target {
                Referent::Path(_) => is_indexed = false,
                Referent::Volume(named) => {
                    for volume in named.base_volume().iter().chain([named]) {
                        self.by_name.entry(volume.name_on_storage()).or_default().push(vmid);
                    }
                }
            }
        }
        self.unindexed.extend((!is_indexed).then_some(vmid));
        self.uses.insert(vmid, uses);
    }
}
