//! A report to paste in a forum. It tells each finding in its rule's own words, with the figures of what it is about.

mod public;

use std::collections::BTreeSet;

use self::public::Public;
use super::examined::Examined;
use crate::model::{
    Concern, Finding, GUEST_STATUS_WORDS, Guest, GuestKey, Inventory, LOCK_WORDS, Node, Severity, Storage, Text,
};

const STORAGE_KINDS: &[&str] = &[
    "dir",
    "btrfs",
    "nfs",
    "cifs",
    "glusterfs",
    "cephfs",
    "rbd",
    "pbs",
    "lvm",
    "lvmthin",
    "zfs",
    "zfspool",
    "iscsi",
    "iscsidirect",
    "drbd",
    "esxi",
    "fs",
    "netfs",
    "logical",
];

const PREFACE: &str = "Names, addresses and lines of logs are left out. Nodes and storage are numbered in their place.";
const MOST_AFFECTED: usize = 20;

pub fn report(examined: &[Examined<'_>]) -> Public {
    let heading = Public::fill("# Report of pvedeck {}", [Public::words(env!("CARGO_PKG_VERSION"))]);
    Public::join([heading, Public::words(PREFACE)].into_iter().chain(examined.iter().flat_map(cluster)), "\n\n")
}

fn cluster(examined: &Examined<'_>) -> Vec<Public> {
    let Examined { inventory, report, .. } = examined;
    let count = |severity: Severity| {
        Public::count(report.findings.iter().filter(|finding| finding.severity == severity).count(), severity.word())
    };
    let mut blocks = vec![
        Public::fill(
            "## {} {}",
            [Public::words(inventory.login.product), Public::version(inventory.login.version.raw())],
        ),
        Public::fill(
            "{} and {}, examined on {}: **{}**, and {} silenced.",
            [
                Public::count(inventory.nodes.len(), "node"),
                Public::count(inventory.guests.len(), "guest"),
                Public::time(report.taken),
                Public::join([Severity::Error, Severity::Warning, Severity::Note].map(count), ", "),
                Public::number(report.silenced),
            ],
        ),
    ];
    blocks.extend(report.findings.iter().flat_map(|each| finding(each, examined)));
    let skipped: BTreeSet<&'static str> = report.not_checked.iter().map(|skipped| skipped.rule).collect();
    if !skipped.is_empty() {
        let rules = skipped.into_iter().map(|rule| Public::fill("- `{}`", [Public::words(rule)]));
        blocks.extend([Public::words("### Not checked, or only in part"), Public::join(rules, "\n")]);
    }
    blocks
}

fn finding(finding: &Finding, Examined { inventory, report, .. }: &Examined<'_>) -> Option<Public> {
    let rule = report.rules.iter().find(|rule| rule.id == finding.rule)?;
    let (subject, facts) = match &finding.concern {
        Concern::Cluster => (Public::words("cluster"), None),
        Concern::Node(name) => (node_label(name, inventory), inventory.node(name).map(node_facts)),
        Concern::Guest(key) => {
            (guest_label(*key, inventory), inventory.guest(*key).map(|it| guest_facts(it, inventory)))
        }
        Concern::Storage { name, node } => {
            let is_it = |row: &&Storage| row.name == *name && node.as_ref().is_none_or(|node| row.node == *node);
            (
                storage_label(name, inventory),
                inventory.storage.iter().find(is_it).map(|it| storage_facts(it, inventory)),
            )
        }
    };
    let affected = (!finding.affects.is_empty()).then(|| {
        let first = finding.affects.iter().take(MOST_AFFECTED).map(|key| guest_label(*key, inventory));
        Public::fill(
            "- Affects {}, such as: {}",
            [Public::count(finding.affects.len(), "guest"), Public::join(first, ", ")],
        )
    });
    let about = facts.map(|facts| Public::fill("- It is: {}", [Public::join(facts.into_iter().flatten(), ", ")]));
    let explanation = Public::fill("- The rule: {}\n- Its remedy: {}", [rule.finds, rule.remedy].map(Public::words));
    let lines = Public::join(about.into_iter().chain(affected).chain([explanation]), "\n");
    let [severity, title, id] = [finding.severity.word(), rule.title, rule.id].map(Public::words);
    Some(Public::fill("### {}: {}: {} (`{}`)\n\n{}", [severity, subject, title, id, lines]))
}

/// Such as `node 2`.
fn numbered(noun: &'static str, index: Option<usize>) -> Public {
    Public::join([Public::words(noun)].into_iter().chain(index.map(|index| Public::number(index + 1))), " ")
}

fn node_label(name: &Text, inventory: &Inventory) -> Public {
    numbered("node", inventory.nodes.iter().position(|node| node.name == *name))
}

fn storage_label(name: &Text, inventory: &Inventory) -> Public {
    let names: BTreeSet<_> = inventory.storage.iter().map(|row| &row.name).collect();
    numbered("storage", names.into_iter().position(|known| known == name))
}

/// A UUID would identify the machine, as a VMID does not.
fn guest_label(key: GuestKey, inventory: &Inventory) -> Public {
    match key.vmid() {
        Some(vmid) => Public::number(vmid as usize),
        None => numbered("guest", inventory.guests.iter().position(|guest| guest.id.key == key)),
    }
}

fn guest_facts(guest: &Guest, inventory: &Inventory) -> Vec<Option<Public>> {
    let lock = guest.lock.as_ref().and_then(|lock| Public::one_of(LOCK_WORDS, lock.word()));
    vec![
        Some(Public::fill("a {} on {}", [Public::words(guest.kind.word()), node_label(&guest.node, inventory)])),
        guest.is_template().then(|| Public::words("a template")),
        Public::one_of(GUEST_STATUS_WORDS, guest.status.word()),
        lock.map(|lock| Public::fill("`lock: {}`", [lock])),
        guest.ha_state.as_ref().map(|_| Public::words("under HA")),
    ]
}

fn node_facts(node: &Node) -> Vec<Option<Public>> {
    let memory = node.memory_share().map(|share| Public::fill("{} of its memory in use", [Public::share(share)]));
    vec![Some(Public::words(node.status.word())), memory]
}

fn storage_facts(storage: &Storage, inventory: &Inventory) -> Vec<Option<Public>> {
    let on_node = || Public::fill("on {}", [node_label(&storage.node, inventory)]);
    let used = storage.used_share().zip(storage.total);
    vec![
        storage.kind.as_ref().and_then(|kind| Public::one_of(STORAGE_KINDS, kind.raw())),
        Some(if storage.shared { Public::words("shared") } else { on_node() }),
        Some(Public::words(storage.status())),
        used.map(|(share, total)| Public::fill("{} of {} in use", [Public::share(share), Public::size(total)])),
    ]
}
