//! What a plan knew of a guest, in a form that can be compared later and stored in the journal.

use std::collections::{BTreeMap, BTreeSet};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::model::{GuestId, GuestStatus, Text, some_of};

/// One part of a guest's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Power,
    Lock,
    Node,
    Ha,
    Template,
    Name,
    Protection,
    Disks,
    Snapshots,
    /// All of its config that no other aspect covers.
    Settings,
}

impl Aspect {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// What a write is expected to change of a guest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteEffect {
    /// It removes the guest.
    Removal,
    /// The write changes the values that identify the guest, as a rollback does.
    Identity,
    Whole(Aspect),
    /// One entry of an aspect, such as one setting.
    Entry(Aspect, Text),
}

/// What distinguishes a guest from an earlier or later one with the same id, name and settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Values that the system generated when it created the guest, such as UUIDs.
    pub generated: Text,
    /// The node whose tasks were read, and those of them that made, restored, rolled back or destroyed a guest with this id.
    pub lifecycle: Option<(Text, BTreeSet<Text>)>,
}

impl Identity {
    /// Old tasks drop out of a node's list, so only new ones count.
    pub fn is_same_as(&self, earlier: &Self) -> bool {
        let has_new_task = match (&self.lifecycle, &earlier.lifecycle) {
            (Some((node, tasks)), Some((same, known))) if node == same => !tasks.is_subset(known),
            _ => false,
        };
        self.generated == earlier.generated && !has_new_task
    }
}

type Entries = BTreeMap<Text, Text>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuestState {
    pub guest: GuestId,
    pub label: Text,
    pub identity: Identity,
    /// The recent tasks that started it, where the system lists them.
    pub starts: BTreeSet<Text>,
    /// An aspect that could not be read is left out.
    aspects: BTreeMap<Aspect, Entries>,
}

impl GuestState {
    pub fn new(guest: GuestId, label: String, identity: Identity) -> Self {
        Self { guest, label: label.into(), identity, starts: BTreeSet::new(), aspects: BTreeMap::new() }
    }

    /// For an aspect that has one value or none, such as the lock.
    pub fn with_value(self, aspect: Aspect, value: Option<impl Into<Text>>) -> Self {
        self.with_entries(aspect, value.map(|value| (Text::default(), value.into())))
    }

    pub fn with_flag(self, aspect: Aspect, is_set: bool) -> Self {
        self.with_value(aspect, is_set.then_some("on"))
    }

    pub fn with_power(self, status: &GuestStatus) -> Self {
        self.with_value(Aspect::Power, Some(status.to_string()))
    }

    /// For disks by slot, snapshots by name, and settings by key. A setting may be secret, so only its hash is kept.
    pub fn with_entries(mut self, aspect: Aspect, entries: impl IntoIterator<Item = (Text, Text)>) -> Self {
        let hashed = |value: &Text| hex::encode(&digest(&SHA256, value.raw().as_bytes()).as_ref()[..4]).into();
        let kept = |(key, value)| (key, if aspect == Aspect::Settings { hashed(&value) } else { value });
        self.aspects.insert(aspect, entries.into_iter().map(kept).collect());
        self
    }

    pub fn value(&self, aspect: Aspect) -> Option<&Text> {
        self.aspects.get(&aspect)?.values().next()
    }

    pub fn has_entry(&self, aspect: Aspect, key: &str) -> bool {
        self.aspects.get(&aspect).is_some_and(|entries| entries.contains_key(&key.into()))
    }

    pub fn is_stopped(&self) -> bool {
        self.value(Aspect::Power).is_some_and(|power| power.raw() == GuestStatus::Stopped.to_string())
    }

    /// Copies from `now` the aspects that the plan's own writes have changed, and nothing else.
    pub fn adopt(&mut self, now: &Self, effects: &[WriteEffect]) {
        for effect in effects {
            match effect {
                WriteEffect::Removal => {}
                WriteEffect::Identity => self.identity = now.identity.clone(),
                WriteEffect::Whole(aspect) => {
                    self.aspects.remove(aspect);
                    self.aspects.extend(now.aspects.get(aspect).map(|entries| (*aspect, entries.clone())));
                    if matches!(aspect, Aspect::Power | Aspect::Node) {
                        self.starts = now.starts.clone();
                    }
                    if *aspect == Aspect::Node {
                        self.identity.lifecycle = now.identity.lifecycle.clone();
                    }
                }
                WriteEffect::Entry(aspect, key) => {
                    let value = now.aspects.get(aspect).and_then(|entries| entries.get(key));
                    if let Some(entries) = self.aspects.get_mut(aspect) {
                        entries.remove(key);
                        entries.extend(value.map(|value| (key.clone(), value.clone())));
                    }
                }
            }
        }
    }

    /// How `now` differs in these aspects, in a clause each.
    pub fn changes_to(&self, now: &Self, aspects: impl IntoIterator<Item = Aspect>) -> Vec<String> {
        let change = |aspect| match (self.aspects.get(&aspect)?, now.aspects.get(&aspect)) {
            (before, Some(after)) => (before != after).then(|| describe(aspect, before, after)),
            (_, None) => Some(format!("its {} can no longer be read", format!("{aspect:?}").to_lowercase())),
        };
        aspects.into_iter().filter_map(change).collect()
    }
}

fn describe(aspect: Aspect, before: &Entries, after: &Entries) -> String {
    let was = before.values().next().cloned().unwrap_or_default();
    let keys: BTreeSet<&Text> = before.keys().chain(after.keys()).collect();
    let entry = |key: &Text| match (before.get(key), after.get(key)) {
        (None, _) => Some(format!("{key} added")),
        (_, None) => Some(format!("{key} removed")),
        (old, new) => (old != new).then(|| key.to_string()),
    };
    let entries = some_of(&keys.into_iter().filter_map(entry).collect::<Vec<_>>(), 8);
    match (aspect, after.values().next()) {
        (Aspect::Disks, _) => format!("its disks have changed ({entries})"),
        (Aspect::Snapshots, _) => format!("its snapshots have changed ({entries})"),
        (Aspect::Settings, _) => format!("its settings have changed ({entries})"),
        (Aspect::Power, now) => format!("it was {was} and is now {}", now.cloned().unwrap_or_default()),
        (Aspect::Node, now) => format!("it has moved to {}", now.cloned().unwrap_or_default()),
        (Aspect::Lock, Some(lock)) => format!("it has been locked ({lock})"),
        (Aspect::Lock, None) => "it has been unlocked".into(),
        (Aspect::Name, Some(name)) => format!("it has been renamed to {name}"),
        (Aspect::Name, None) => "it has lost its name".into(),
        (Aspect::Ha, Some(_)) => "it has been put under HA".into(),
        (Aspect::Ha, None) => "it has been taken out of HA".into(),
        (Aspect::Template, Some(_)) => "it has become a template".into(),
        (Aspect::Template, None) => "it is no longer a template".into(),
        (Aspect::Protection, Some(_)) => "it has been protected".into(),
        (Aspect::Protection, None) => "it is no longer protected".into(),
    }
}
