//! The whole host at one time: every domain, pool, volume and network, and so who uses what.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use super::client::{AT_ONCE, Machine};
use super::host::Host;
use super::inspect::Seen;
use super::rpc::{Uuid, fault};
use super::xml::{Drive, HostPath, Medium, Network, Pool, Volume};
use crate::model::{Guest, GuestKey, Known, Result, Size, Text, known, listed};

/// QEMU's own limit, which also ends a ring of backing files.
const LONGEST_CHAIN: usize = 200;

#[derive(Clone, Debug)]
pub struct Survey {
    pub machine: Machine,
    /// By key.
    pub guests: Vec<Guest>,
    pub domains: BTreeMap<GuestKey, Known<Seen>>,
    pub pools: Vec<Pool>,
    /// Those of the active pools.
    pub volumes: BTreeMap<HostPath, Volume>,
    /// The active pools whose folders could not be listed afresh, each with the reason.
    pub stale: BTreeMap<Text, String>,
    pub networks: Known<Vec<Network>>,
}

/// A drive's file, and those below it.
#[derive(Debug)]
pub struct Chain<'a> {
    pub layers: Vec<Layer<'a>>,
    pub end: End,
}

#[derive(Debug)]
pub struct Layer<'a> {
    pub path: HostPath,
    pub capacity: Option<Size>,
    /// `None` outside the pools.
    pub volume: Option<&'a Volume>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum End {
    Whole,
    /// The file that should come next is not there.
    Missing(Text),
    /// Why nothing is known beyond the last layer.
    Unknown(String),
}

impl<'a> Chain<'a> {
    /// The first layer that is smaller than the one below it: its index, its size, and that one's.
    pub fn undersized(&self) -> Option<(usize, Size, Size)> {
        let sizes = self.layers.windows(2).map(|pair| pair[0].capacity.zip(pair[1].capacity));
        sizes
            .enumerate()
            .find_map(|(at, pair)| pair.filter(|(own, base)| own < base).map(|(own, base)| (at, own, base)))
    }

    /// A backing file whose size is not known.
    pub fn unmeasured_base(&self) -> Option<&HostPath> {
        self.layers.iter().skip(1).find(|layer| layer.capacity.is_none()).map(|layer| &layer.path)
    }

    /// What a flattened copy takes up at most.
    pub fn allocation(&self) -> Size {
        self.layers.iter().filter_map(|layer| layer.volume).map(|volume| volume.allocation).sum()
    }

    pub fn top(&self) -> Option<&'a Volume> {
        self.layers.first()?.volume
    }
}

impl Default for Survey {
    fn default() -> Self {
        let (machine, guests, domains, pools, volumes, stale) = Default::default();
        Self { machine, guests, domains, pools, volumes, stale, networks: Ok(Vec::new()) }
    }
}

impl Survey {
    pub async fn take(host: &Host) -> Result<Self> {
        let (client, machine) = (&*host.client, Machine::clone(&*host.client.machine().await?));
        let (rows, pools, networks) = tokio::join!(client.all_stats(true), client.pools(), client.networks());
        let mut survey = Self { machine, pools: pools?, networks: known(networks), ..Self::default() };
        let rows: Vec<_> = rows?.into_iter().map(|row| (row.guest(&host.source, &survey.machine.name), row)).collect();
        let read = |(guest, row): (Guest, _)| async move { (guest.clone(), Seen::read(client, row, guest).await) };
        for (guest, seen) in stream::iter(rows).map(read).buffered(AT_ONCE).collect::<Vec<_>>().await {
            if !seen.as_ref().is_err_and(|why| fault::is(why, fault::NO_DOMAIN)) {
                survey.domains.insert(guest.id.key, known(seen));
                survey.guests.push(guest);
            }
        }
        for pool in survey.pools.iter().filter(|pool| pool.is_active) {
            let (refreshed, volumes) = (client.refresh(&pool.handle).await, client.volumes(&pool.handle).await);
            if let Some(why) = refreshed.as_ref().err().or(volumes.as_ref().err()) {
                survey
                    .stale
                    .insert(pool.name().clone(), format!("the pool {} cannot be listed now: {why}", pool.name()));
            }
            survey.volumes.extend(volumes.into_iter().flatten().map(|volume| (volume.path.clone(), volume)));
        }
        Ok(survey)
    }

    pub fn seen(&self, guest: GuestKey) -> Known<&Seen> {
        self.domains.get(&guest).ok_or("it is gone")?.as_ref().map_err(Clone::clone)
    }

    pub fn all_seen(&self) -> impl Iterator<Item = &Seen> {
        self.domains.values().flatten()
    }

    pub fn named(&self, name: &str) -> Option<&Guest> {
        self.guests.iter().find(|guest| guest.name.as_ref().is_some_and(|own| *own == name))
    }

    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.iter().find(|pool| *pool.name() == name)
    }

    /// By `POOL:NAME`.
    pub fn volume(&self, id: &str) -> Option<&Volume> {
        self.volumes.values().find(|volume| volume.id() == id)
    }

    fn pool_around(&self, path: &HostPath) -> Option<&Pool> {
        let folder = Some(path.folder());
        self.pools.iter().filter(|pool| pool.holds_files() && pool.folder == folder).max_by_key(|pool| pool.is_active)
    }

    /// Whether a file that is no volume is thereby known not to exist.
    fn is_absent(&self, path: &HostPath) -> bool {
        self.pool_around(path).is_some_and(|pool| pool.is_active && !self.stale.contains_key(pool.name()))
    }

    fn path_of(&self, drive: &Drive) -> Result<HostPath, End> {
        match &drive.medium {
            Medium::File(path) | Medium::Device(path) => Ok(path.clone()),
            Medium::Empty | Medium::Elsewhere(_) => Err(End::Whole),
            Medium::Volume { pool, .. } => {
                let id = drive.medium.shown().unwrap_or_default();
                match (self.volume(id.raw()), self.pool(pool.raw()), self.stale.get(pool)) {
                    (Some(volume), ..) => Ok(volume.path.clone()),
                    (_, Some(own), _) if !own.is_active => Err(End::Unknown(format!("the pool {pool} is not active"))),
                    (.., Some(why)) => Err(End::Unknown(why.clone())),
                    _ => Err(End::Missing(id)),
                }
            }
        }
    }

    pub fn chain(&self, seen: &Seen, drive: &Drive) -> Chain<'_> {
        let mut layers: Vec<Layer<'_>> = Vec::new();
        let (mut path, mut format) = match self.path_of(drive) {
            Ok(path) => (path, Some(drive.format.clone())),
            Err(end) => return Chain { layers, end },
        };
        let blocks: Vec<_> = seen.stats.blocks().into_iter().filter(|block| block.target == drive.target).collect();
        let end = loop {
            let volume = self.volumes.get(&path);
            let at = blocks.iter().position(|block| block.path.as_ref() == Some(&path));
            let (is_up, measured) = (seen.status().is_up(), at.and_then(|at| blocks[at].capacity));
            let cannot_be_opened =
                !is_up && at.is_some() && measured.is_none() && matches!(drive.medium, Medium::File(_));
            if volume.is_none() && (self.is_absent(&path) || cannot_be_opened) {
                break End::Missing(path.text());
            }
            layers.push(Layer { path: path.clone(), capacity: volume.map(|it| it.capacity).or(measured), volume });
            let below = match (volume, at) {
                _ if format.as_ref().is_some_and(|format| *format == "raw") => None,
                _ if layers.len() == LONGEST_CHAIN => break End::Unknown("its backing files form a ring".into()),
                (Some(volume), _) => volume.backing.clone(),
                (None, Some(at)) if is_up => {
                    blocks.get(at + 1).map(|block| (block.path.clone().unwrap_or_default(), None))
                }
                (None, _) => break End::Unknown(format!("{path} is in no active pool, and is open in no guest")),
            };
            match below {
                Some(next) if next.0.is_local() => (path, format) = next,
                Some(_) => break End::Unknown(format!("the base of {path} is on the network")),
                None => break End::Whole,
            }
        };
        Chain { layers, end }
    }

    /// The files that a domain writes when it runs.
    pub fn own_files(&self, seen: &Seen) -> Vec<HostPath> {
        seen.all_disks().filter(|disk| disk.is_own_disk()).filter_map(|disk| self.path_of(disk).ok()).collect()
    }

    /// The names of the guests that have each file in a drive.
    pub fn guests_by_file(&self) -> BTreeMap<HostPath, Vec<Text>> {
        let mut guests: BTreeMap<HostPath, Vec<Text>> = BTreeMap::new();
        for seen in self.all_seen() {
            let tops = seen.now().drives.iter().filter_map(|drive| self.chain(seen, drive).layers.into_iter().next());
            tops.for_each(|top| guests.entry(top.path).or_default().push(seen.domain().name.clone()));
        }
        guests
    }

    pub fn writer_of(&self, volume: &Volume) -> Option<&Seen> {
        self.all_seen().find(|seen| !seen.guest.is_template() && self.own_files(seen).contains(&volume.path))
    }

    /// A guest that reads it in another format than its header says, and so may have written that header itself.
    pub fn misreader_of(&self, volume: &Volume) -> Option<&Seen> {
        self.pool(volume.handle.pool.raw()).filter(|pool| pool.holds_files())?;
        let misreads = |disk: &Drive| {
            disk.format != volume.driver_format() && self.path_of(disk).is_ok_and(|path| path == volume.path)
        };
        self.all_seen().find(|seen| seen.all_disks().any(misreads))
    }

    /// Outside the pools, a file of the same name may be this one, reached through a link.
    fn may_be(&self, path: &HostPath, volume: &Volume) -> bool {
        *path == volume.path || !self.volumes.contains_key(path) && path.file_name() == volume.path.file_name()
    }

    fn domains_using(&self, volume: &Volume) -> Vec<&Seen> {
        let is_it = |path: &HostPath| self.may_be(path, volume);
        let uses = |seen: &&Seen| {
            std::iter::once(&seen.next).chain(&seen.live).any(|definition| {
                let mut layers = definition.drives.iter().flat_map(|drive| self.chain(seen, drive).layers);
                definition.files.iter().any(is_it) || layers.any(|layer| is_it(&layer.path))
            })
        };
        self.all_seen().filter(uses).collect()
    }

    /// The domains, but for one, and the overlays that need a volume.
    pub fn users(&self, volume: &Volume, except: Option<Uuid>) -> Option<String> {
        let domains = self.domains_using(volume).into_iter().filter(|seen| Some(seen.domain().uuid) != except);
        let is_on_it = |other: &&Volume| other.backing.as_ref().is_some_and(|(path, _)| self.may_be(path, volume));
        let overlays = self.volumes.values().filter(is_on_it).map(|overlay| format!("the overlay {}", overlay.id()));
        let users = listed(domains.map(|seen| seen.guest.label()).chain(overlays));
        (!users.is_empty()).then(|| format!("it is used by {users}"))
    }

    pub fn unreadable_user(&self) -> Option<String> {
        let why = self.domains.values().find_map(|seen| seen.as_ref().err())?;
        Some(format!("a domain that cannot be read may use it: {why}"))
    }

    /// The daemon deletes whatever it is told to, even from under a running guest. So this must be `None` first.
    pub fn why_keep(&self, volume: &Volume, except: Option<Uuid>) -> Option<String> {
        let is_base = volume.path.is_base() || volume.is_read_only;
        let inactive = self.pools.iter().find(|pool| is_base && !pool.is_active);
        let is_device = |path: &HostPath| path.raw().starts_with("/dev/");
        let hides_a_use = |seen: &Seen| {
            seen.all_disks().find_map(|disk| match self.chain(seen, disk) {
                // A device has many names, such as /dev/vg/data and /dev/mapper/vg-data.
                Chain { layers, .. }
                    if is_device(&volume.path)
                        && layers.iter().any(|it| it.volume.is_none() && is_device(&it.path)) =>
                {
                    Some(format!("{} has a device outside the pools, which may be this one", seen.guest.label()))
                }
                // Another guest's backing image may itself rest on a base, but hardly on a disk in use.
                Chain { layers, end: End::Unknown(why) }
                    if is_base || layers.first().is_none_or(|top| top.volume.is_none()) =>
                {
                    Some(format!("{} may use it: {why}", seen.guest.label()))
                }
                _ => None,
            })
        };
        let others = self.all_seen().filter(|seen| Some(seen.domain().uuid) != except && !volume.is("iso"));
        self.users(volume, except)
            .or(self.stale.values().next().cloned())
            .or(self.unreadable_user())
            .or(inactive.map(|pool| format!("an overlay in the inactive pool {} may use it", pool.name())))
            .or_else(|| others.into_iter().find_map(hides_a_use))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::libvirt::facts::Facts;
    use crate::libvirt::rules::fixture::{WEB, disk};
    use crate::libvirt::xml::Definition;

    #[test]
    fn a_volume_is_kept_while_anything_may_need_it() {
        let why_keep = |facts: &Facts, name: &str| facts.survey.why_keep(facts.survey.volume(name).unwrap(), None);
        let host = |file| Facts::with_devices(&disk(file, "qcow2")).with_volume("own", "qcow2", 1, None);
        assert_eq!(why_keep(&host("/p/gone"), "p:own"), None);
        for (facts, cause) in [
            (host("/p//x/../own"), "used by web"),
            (host("/link/own"), "used by web"),
            (host("/p/top").with_volume("top", "qcow2", 1, Some("/p/own")), "web, the overlay p:top"),
            (host("/p/gone").with_volume("loose", "qcow2", 1, Some("/p/own")), "used by the overlay p:loose"),
            (host("/elsewhere/top"), "web may use it"),
        ] {
            let why = why_keep(&facts, "p:own").unwrap_or_default();
            assert!(why.contains(cause), "{cause}: {why}");
        }
    }

    #[test]
    fn a_device_is_kept_while_a_guest_has_one_that_may_be_it_under_another_name() {
        let device = "<disk type='block'><source dev='/dev/mapper/vg-data'/><target dev='vdb'/></disk>";
        let volume = |path| Volume { path: HostPath::new(path), ..Volume::default() };
        let (data, file) = (volume("/dev/vg/data"), volume("/p/file"));
        let defined = Facts::with_devices(device).survey;
        assert!(defined.why_keep(&data, None).unwrap().contains("web has a device"));
        assert_eq!([defined.why_keep(&data, Some([0; 16])), defined.why_keep(&file, None)], [None, None]);

        let mut plugged_in = Facts::with_devices("").in_state(1, 1, &[]).survey;
        assert_eq!(plugged_in.why_keep(&data, None), None);
        let live = Definition::read(format!("<domain><devices>{device}</devices></domain>").into()).unwrap();
        plugged_in.domains.get_mut(&WEB).unwrap().as_mut().unwrap().live = Some(live);
        assert!(plugged_in.why_keep(&data, None).unwrap().contains("web has a device"));
    }

    #[test]
    fn a_base_on_the_network_is_unknown_and_not_missing() {
        let facts = Facts::with_devices(&disk("/p/top", "qcow2")).with_volume("top", "qcow2", 1, Some("nbd://nas/a"));
        let seen = facts.survey.seen(WEB).unwrap();
        let chain = facts.survey.chain(seen, &seen.next.drives[0]);
        assert_eq!((chain.layers.len(), chain.end), (1, End::Unknown("the base of /p/top is on the network".into())));
    }

    #[test]
    fn a_header_on_a_raw_disk_may_be_the_guests_own() {
        let is_misread = |read_as| {
            let survey = Facts::with_devices(&disk("/p/a", read_as)).with_volume("a", "qcow2", 1, None).survey;
            survey.misreader_of(survey.volume("p:a").unwrap()).is_some()
        };
        assert_eq!([is_misread("raw"), is_misread("qcow2")], [true, false]);
    }
}
