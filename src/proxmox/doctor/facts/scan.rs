use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;

use super::volumes::content_key;
use super::{Fact, Facts, GuestFacts, Need, NodeFacts, cluster_reads, guest_reads, node_reads};
use crate::model::{
    Guest, GuestKey, GuestKind, Known, Node, NodeStatus, Result, ScanProgress, Scope, Storage, Task, Text, Work, known,
};
use crate::proxmox::client::{Client, GuestLocation, Path, TaskQuery};
use crate::proxmox::cluster::template_copies::namesakes;
use crate::proxmox::cluster::{Access, Cluster};
use crate::proxmox::usage::leftovers::referenced_volumes;
use crate::proxmox::wire::{GuestConfig, NodeTime, Resources, VolumeId};

/// A node that does not answer a request for its clock within this time gets no further requests.
const FIRST_ANSWER: Duration = Duration::from_secs(6);
/// How many pages of a failed task's log are read.
const MOST_PAGES: usize = 10;

/// Reads facts for one scan. It skips those that no rule needs, and counts progress.
pub(super) struct Reader<'a> {
    pub client: &'a Client,
    access: &'a Access,
    resources: &'a Resources,
    needs: HashSet<Need>,
    report: &'a (dyn Fn(ScanProgress) + Send + Sync),
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Reader<'_> {
    pub fn wants(&self, need: Need) -> bool {
        self.needs.contains(&need)
    }

    pub async fn read<T>(&self, need: Need, read: impl Future<Output = Result<T>>) -> Fact<T> {
        if self.wants(need) { known(read.await).into() } else { Fact::default() }
    }

    /// Reads only if this login has the privilege, and otherwise names it.
    pub async fn read_with<T>(
        &self,
        need: Need,
        path: &str,
        privilege: &str,
        read: impl Future<Output = Result<T>>,
    ) -> Fact<T> {
        match self.access.sees(path, privilege) {
            Err(why) if !self.access.may(path, privilege) => Fact::missing(&why),
            _ => self.read(need, read).await,
        }
    }

    /// Adds a piece of work to the progress total, and counts it as done when it completes.
    fn counted<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        self.total.fetch_add(1, Relaxed);
        async {
            let result = work.await;
            (self.report)(ScanProgress { done: self.done.fetch_add(1, Relaxed) + 1, total: self.total.load(Relaxed) });
            result
        }
    }
}

/// Reads what `needs` names, and changes nothing. Dropping it cancels it.
pub async fn scan(
    cluster: &Cluster,
    scope: Scope,
    needs: HashSet<Need>,
    report: &(dyn Fn(ScanProgress) + Send + Sync),
) -> Result<Facts> {
    let survey = cluster.survey().await?;
    let (client, now) = (&cluster.client, cluster.client.now());
    let reader = Reader {
        client,
        access: &survey.access,
        resources: &survey.resources,
        needs,
        report,
        done: 0.into(),
        total: 0.into(),
    };
    let mut facts = Facts::new(&client.source, now, scope, survey.access.clone(), survey.resources.clone());
    facts.quorate = survey.quorate();

    let resources = &survey.resources;
    let (mut guests, others): (Vec<&Guest>, Vec<&Guest>) =
        resources.guests.iter().partition(|guest| facts.scope.includes(guest.id.key));
    // A template is judged together with its copies.
    let templates = guests.iter().filter(|guest| guest.is_template() && !others.is_empty());
    let copies: HashSet<GuestKey> =
        templates.flat_map(|guest| namesakes(guest, resources)).map(|copy| copy.id.key).collect();
    guests.extend(others.into_iter().filter(|guest| copies.contains(&guest.id.key)));
    // A migration's task stays on the node that the guest has left.
    let all_nodes = facts.scope == Scope::Everything || guests.iter().any(|guest| guest.lock.is_some());
    let is_asked = |node: &&Node| {
        node.status != NodeStatus::Offline && (all_nodes || guests.iter().any(|guest| guest.node == node.name))
    };
    let nodes = resources.nodes.iter().filter(is_asked).map(|node| {
        let here = guests.iter().filter(|guest| guest.node == node.name);
        let reads = here.map(|guest| (*guest, reader.counted(guest_reads::read(&reader, guest))));
        scan_node(&reader, node, reads.collect())
    });
    let (cluster_facts, nodes) = tokio::join!(reader.counted(cluster_reads::read(&reader, &survey)), join_all(nodes));
    facts.cluster = cluster_facts;
    for (name, node, guests) in nodes {
        facts.nodes.insert(name, node);
        facts.guests.extend(guests);
    }

    if reader.wants(Need::Content) {
        let stores = stores_to_list(&facts);
        let listings = stores.iter().map(|storage| {
            reader.counted(async {
                (content_key(storage), known(client.volumes(&storage.node, storage.name.raw(), None).await))
            })
        });
        facts.content = join_all(listings).await.into_iter().collect();
    }
    check_closer(&reader, &mut facts).await;
    Ok(facts)
}

type NodeResult = (Text, NodeFacts, HashMap<GuestKey, GuestFacts>);

async fn scan_node(
    reader: &Reader<'_>,
    node: &Node,
    guests: Vec<(&Guest, impl Future<Output = GuestFacts>)>,
) -> NodeResult {
    let name = node.name.clone();
    let clock = tokio::time::timeout(FIRST_ANSWER, reader.client.get::<NodeTime>(Path::node(&name).then("time"))).await;
    let clock: Known<_> = match clock {
        Ok(Err(why)) if !why.is_transient() => Err(why.to_string()),
        Ok(Ok(answer)) => answer.time.time().ok_or_else(String::new),
        _ => {
            let why = format!("{name} does not answer");
            reader.total.fetch_sub(guests.len(), Relaxed);
            let unread = guests.iter().map(|(guest, _)| (guest.id.key, guest_reads::unread(&why))).collect();
            return (name, node_reads::unread(&why), unread);
        }
    };
    let (keys, reads): (Vec<_>, Vec<_>) = guests.into_iter().map(|(guest, read)| (guest.id.key, read)).unzip();
    let has_thin_pools = reader
        .resources
        .storage_on(&node.name)
        .any(|storage| storage.kind.as_ref().is_some_and(|kind| *kind == "lvmthin"));
    let (mut own, guests) =
        tokio::join!(reader.counted(node_reads::read(reader, node, has_thin_pools)), join_all(reads));
    // A lock is written just before its task exists, and a task may have begun while the configs were read.
    if guests.iter().filter_map(|guest| guest.config.ok()).any(|config| config.lock().is_some()) {
        let again = reader.read(Need::Tasks, reader.client.node_tasks(&name, TaskQuery::Running)).await;
        own.running = own.running.get().and_then(|first| Ok([&first[..], again.get()?].concat())).into();
    }
    (name, NodeFacts { clock: clock.into(), ..own }, keys.into_iter().zip(guests).collect())
}

/// Each storage once, on a node that answers. For some guests only, just the storages that they could be using.
fn stores_to_list(facts: &Facts) -> Vec<Storage> {
    let configs =
        || facts.resources.guests.iter().filter_map(|guest| Some((guest, facts.of_guest(guest).config.ok()?)));
    let named = |config: &GuestConfig| [config.volumes(), config.snippets()].concat();
    let is_wanted = |storage: &Storage| {
        let uses = |(guest, config): (&Guest, &GuestConfig)| {
            guest.node == storage.node
                && (config.drives().is_empty() || named(config).iter().any(|volume| storage.name == volume.storage()))
        };
        let holds_backups = || {
            facts.cluster.backup_jobs.ok().is_some_and(|jobs| jobs.iter().any(|job| storage.name == job.storage.raw()))
        };
        facts.scope == Scope::Everything || configs().any(uses) || holds_backups()
    };
    let answers = |node: &Text| facts.nodes.get(node).is_some_and(|node| !node.is_unread);
    let mut listed = HashSet::new();
    let usable = facts
        .resources
        .storage
        .iter()
        .filter(|storage| storage.available && !facts.is_inactive(storage) && answers(&storage.node));
    usable.filter(|storage| is_wanted(storage) && listed.insert(content_key(storage))).cloned().collect()
}

/// Reads further facts about the guests that look suspect after the first round of reads.
async fn check_closer(reader: &Reader<'_>, facts: &mut Facts) {
    let client = reader.client;
    let owners = if reader.wants(Need::References) { owners_of_strays(facts) } else { Vec::new() };
    let references = owners.iter().map(|guest| {
        reader.counted(async move {
            (guest.id.key, known(async { referenced_volumes(client, &GuestLocation::of(guest)?).await }.await))
        })
    });
    let logs = quotable_tasks(facts).into_iter().map(|task| {
        reader.counted(async move {
            let mut lines = Vec::new();
            for _ in 0..MOST_PAGES {
                let Ok(page) = client.task_log(&task.id, lines.len()).await else { break };
                lines.extend(page.lines.into_iter().map(|line| line.text));
                if !page.more {
                    break;
                }
            }
            (task.id.clone(), lines)
        })
    });
    let (references, logs) = tokio::join!(join_all(references), join_all(logs));
    facts.logs = logs.into_iter().collect();
    for (key, volumes) in references {
        facts.guests.entry(key).or_default().references = volumes.into();
    }
}

fn owners_of_strays(facts: &Facts) -> Vec<Guest> {
    let configs = facts.guests.values().filter_map(|guest| guest.config.ok());
    let named: HashSet<String> = configs.flat_map(GuestConfig::volumes).map(|volume| volume.short_id()).collect();
    let rows = facts.content.values().flatten().flatten().filter_map(|row| VolumeId::parse(row.id.raw()));
    let owners: HashSet<u32> =
        rows.filter(|volume| !named.contains(&volume.short_id())).filter_map(|volume| volume.owner()).collect();
    let guests = owners.into_iter().filter_map(|vmid| facts.resources.guest(vmid));
    guests.filter(|guest| facts.of_guest(guest).config.ok().is_some()).cloned().collect()
}

/// The failed tasks whose logs a rule may quote: the last of each kind for each guest, and the last that belongs to no
/// guest.
fn quotable_tasks(facts: &Facts) -> Vec<&Task> {
    let of_nodes = facts.nodes.values().flat_map(|node| [&node.backup_tasks, &node.recent]);
    let tasks = facts.guests.values().map(|guest| &guest.history).chain(of_nodes).filter_map(Fact::ok).flatten();
    let tells = |task: &&Task| {
        task.is_any(&[Work::Backup, Work::Start]) || task.work == Work::Create && task.guest_kind == Some(GuestKind::Vm)
    };
    let matters = |key: GuestKey| facts.guests.contains_key(&key);
    let mut latest = HashSet::new();
    let latest = tasks.filter(tells).filter(|task| latest.insert((&task.node, task.work, task.guest)));
    latest.filter(|task| task.state.failure().is_some() && task.guest.is_none_or(matters)).collect()
}
