//! Reads many guests' configs for what they use. The plans of a bulk action share the work.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, stream};

use super::config_sections::{Section, sections};
use super::volume_sweep::Sweep;
use super::{Cluster, Survey};
use crate::model::{ErrorKind, Guest, Known, Result, Text, known};
use crate::plan::Freshness;
use crate::proxmox::client::{Client, GuestLocation};
use crate::proxmox::wire::addresses::{Network, fixed_addresses};
use crate::proxmox::wire::{GuestConfig, VolumeId};

/// How many guests are read side by side.
const AT_ONCE: usize = 8;
/// An earlier read counts as recent while nothing is written, and plans follow each other more closely than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const OLDEST_RECENT: Duration = Duration::from_secs(300);

/// What one guest's config names.
#[derive(Clone, Default)]
pub struct Uses {
    pub addresses: Vec<(IpAddr, Network)>,
    pub macs: Vec<Text>,
    pub is_template: bool,
    /// `None` until they are asked for, since they take a request for each snapshot.
    pub references: Option<Vec<Reference>>,
    /// Of the whole config file, with its snapshots and pending changes.
    digest: Option<Text>,
}

#[derive(Clone)]
pub struct Reference {
    pub section: Section,
    pub key: Text,
    pub target: Referent,
}

#[derive(Clone, PartialEq)]
pub enum Referent {
    Volume(VolumeId),
    Path(Text),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UsesToRead {
    Addresses,
    Volumes,
}

#[derive(Default)]
pub struct ConfigCache {
    reads: tokio::sync::Mutex<Cached>,
    pub(super) sweep: tokio::sync::Mutex<Option<Sweep>>,
}

#[derive(Default)]
struct Cached {
    /// Each with the moment before it was read.
    guests: HashMap<u32, (Instant, Arc<Uses>)>,
    nodes: HashMap<Text, Vec<IpAddr>>,
    last_used: Option<Instant>,
    /// How many writes the client had sent by then.
    writes: u64,
    /// Reads from before this are no longer recent.
    recent_since: Option<Instant>,
}

impl Cached {
    fn oldest_usable(&mut self, asked: Instant, writes: u64, freshness: Freshness) -> Instant {
        let has_paused = self.last_used.is_none_or(|used| asked.saturating_duration_since(used) > LONGEST_PAUSE);
        let has_written = std::mem::replace(&mut self.writes, writes) != writes;
        if has_paused || has_written || self.recent_since.is_some_and(|since| since.elapsed() > OLDEST_RECENT) {
            self.recent_since = Some(asked);
            self.nodes.clear();
        }
        self.recent_since.filter(|_| freshness == Freshness::Recent).unwrap_or(asked)
    }
}

impl Cluster {
    /// Reads from before this are too old for a question that was asked then.
    pub(super) async fn oldest_usable(&self, asked: Instant, freshness: Freshness) -> Instant {
        let mut cached = self.configs.reads.lock().await;
        let oldest = cached.oldest_usable(asked, self.client.writes(), freshness);
        cached.last_used = Some(Instant::now());
        oldest
    }

    /// In the order of `guests`. One that has just been destroyed uses nothing.
    pub async fn uses_of(
        &self,
        survey: &Survey,
        guests: &[&Guest],
        wanted: UsesToRead,
        freshness: Freshness,
    ) -> Vec<Known<Arc<Uses>>> {
        let asked = Instant::now();
        let mut cached = self.configs.reads.lock().await;
        let oldest = cached.oldest_usable(asked, self.client.writes(), freshness);
        let read = async |guest: &Guest, earlier: Option<(Instant, Arc<Uses>)>| match earlier {
            Some((at, uses)) if at >= oldest && (wanted == UsesToRead::Addresses || uses.references.is_some()) => {
                Ok((at, uses))
            }
            _ if survey.resources.is_offline(&guest.node) => Err(format!("{} is offline", guest.node)),
            earlier => {
                let began = Instant::now();
                let uses = self.read_wherever(guest, wanted, earlier.as_ref().map(|(_, uses)| &**uses)).await;
                Ok((began, Arc::new(known(uses)?)))
            }
        };
        let vmid = |guest: &Guest| guest.id.vmid().unwrap_or_default();
        let reads = guests.iter().map(|guest| read(guest, cached.guests.get(&vmid(guest)).cloned()).boxed());
        let reads: Vec<Known<_>> = stream::iter(reads.collect::<Vec<_>>()).buffered(AT_ONCE).collect().await;
        cached
            .guests
            .extend(guests.iter().zip(&reads).filter_map(|(guest, read)| Some((vmid(guest), read.clone().ok()?))));
        cached.last_used = Some(Instant::now());
        reads.into_iter().map(|read| read.map(|(_, uses)| uses)).collect()
    }

    /// The addresses of a node's own interfaces, as far as they can be read.
    pub async fn addresses_of_node(&self, node: &Text) -> Vec<IpAddr> {
        if let Some(addresses) = self.configs.reads.lock().await.nodes.get(node) {
            return addresses.clone();
        }
        let interfaces = self.client.interfaces(node).await.unwrap_or_default().into_iter();
        let addresses: Vec<_> =
            interfaces.filter_map(|row| row.address?.raw().split('/').next()?.parse().ok()).collect();
        self.configs.reads.lock().await.nodes.insert(node.clone(), addresses.clone());
        addresses
    }

    /// The guest may have moved, gone or lost a snapshot since it was listed.
    async fn read_wherever(&self, guest: &Guest, wanted: UsesToRead, earlier: Option<&Uses>) -> Result<Uses> {
        let place = GuestLocation::of(guest)?;
        match read(&self.client, &place, wanted, earlier).await {
            Err(why) if matches!(why.kind, ErrorKind::Server { .. } | ErrorKind::Denied) => {}
            uses => return uses,
        }
        if self.client.is_vmid_free(place.vmid).await? {
            return Ok(Uses::default());
        }
        read(&self.client, &GuestLocation::of(self.fresh_survey().await?.guest(&guest.id)?)?, wanted, earlier).await
    }
}

async fn read(client: &Client, place: &GuestLocation, wanted: UsesToRead, earlier: Option<&Uses>) -> Result<Uses> {
    let config = client.next_config(place).await?;
    let unchanged = earlier.filter(|earlier| earlier.digest.is_some() && earlier.digest == config.digest);
    let mut references = unchanged.and_then(|earlier| earlier.references.clone());
    if wanted == UsesToRead::Volumes && references.is_none() {
        let mut all = Vec::new();
        for (section, config) in sections(client, place).await? {
            add_references(&section, &config, &mut all);
        }
        references = Some(all);
    }
    Ok(Uses {
        addresses: fixed_addresses(&config, place.is_vm()),
        macs: config.nics().into_iter().filter_map(|nic| nic.mac).collect(),
        is_template: config.is_template(),
        references,
        digest: config.digest,
    })
}

/// Looks at every value, since hook scripts, cloud-init snippets and raw arguments name volumes too, some by path.
fn add_references(section: &Section, config: &GuestConfig, all: &mut Vec<Reference>) {
    for (key, value) in config.entries().filter(|(key, _)| *key != "description" && !key.starts_with("net")) {
        for word in value.raw().split([',', '=', ' ', '"', '\'']) {
            let path = || word.starts_with('/').then(|| Referent::Path(word.into()));
            let Some(target) = VolumeId::parse(word).map(Referent::Volume).or_else(path) else { continue };
            if all.iter().all(|known| known.target != target) {
                all.push(Reference { section: section.clone(), key: key.into(), target });
            }
        }
    }
}
