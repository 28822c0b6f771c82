//! What was typed and chosen, and the spec that it amounts to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fields::{Field, KINDS};
use crate::model::{Choice, CreateOptions, Spec, SpecKey as Key, SpecSource, SpecValue};
use crate::tui::widgets::{TextField, step_around};

const AUTO: &str = "auto";

#[derive(Clone, Default)]
pub struct Draft {
    /// A field keeps its text while it is hidden.
    texts: BTreeMap<Key, TextField>,
    kind: Option<Key>,
    /// The best source of each kind as first offered, so that none changes behind the user's back.
    suggested: Vec<(Key, String)>,
    pasted_keys: Vec<Choice>,
    unticked_keys: BTreeSet<String>,
    pub create_options: Arc<CreateOptions>,
    /// The template is a container, whose clones have no cloud-init.
    pub clones_container: bool,
}

/// The words of a field that is chosen rather than typed.
pub struct WordChoices {
    pub all: Vec<&'static str>,
    pub chosen: usize,
    /// The one that leaves the key unset.
    pub usual: Option<usize>,
}

impl Draft {
    pub fn text(&self, key: Key) -> &str {
        self.texts.get(&key).map_or("", TextField::value)
    }

    pub fn editor(&self, key: Key) -> TextField {
        let blank = || if key.value() == SpecValue::Secret { TextField::masked() } else { TextField::default() };
        self.texts.get(&key).cloned().unwrap_or_else(blank)
    }

    pub fn edit(&mut self, key: Key) -> &mut TextField {
        let editor = self.editor(key);
        self.texts.entry(key).or_insert(editor)
    }

    pub fn name(&self) -> &str {
        self.text(Key::Name).trim()
    }

    pub fn is_touched(&self) -> bool {
        self.texts.values().any(|text| !text.value().is_empty()) || !self.pasted_keys.is_empty()
    }

    pub fn kind(&self) -> Key {
        self.kind.or(self.suggested.first().map(|(key, _)| *key)).unwrap_or(Key::Template)
    }

    fn kinds(&self) -> impl Iterator<Item = (Key, &'static str)> {
        KINDS.into_iter().filter(|(key, _)| !self.create_options.lacking.contains(key))
    }

    pub fn start_from(&mut self, template: String) {
        self.kind = Some(Key::Template);
        self.texts.remove(&Key::Template);
        self.suggested.insert(0, (Key::Template, template));
    }

    pub fn take(&mut self, create_options: Arc<CreateOptions>) {
        // What is typed under one kind must not vanish because another turns out to be the best.
        if !self.text(self.kind()).is_empty() {
            self.kind = Some(self.kind());
        }
        for choice in create_options.choices.iter().filter(|choice| choice.unsuitable.is_none()) {
            let kind = Key::SOURCES.into_iter().find(|key| key.name() == choice.field);
            if let Some(kind) = kind.filter(|kind| self.suggestion(*kind).is_none()) {
                self.suggested.push((kind, choice.value.raw().into()));
            }
        }
        self.create_options = create_options;
    }

    fn suggestion(&self, kind: Key) -> Option<&str> {
        self.suggested.iter().find(|(key, _)| *key == kind).map(|(_, value)| value.as_str())
    }

    /// What applies while the field is empty, where that is known.
    pub fn fallback(&self, key: Key) -> Option<String> {
        match key {
            _ if Key::SOURCES.contains(&key) => self.suggestion(key).map(String::from),
            Key::Name | Key::SshKeys => None,
            Key::Start => Some(self.text(Key::AsTemplate).is_empty().to_string()),
            _ if key.value() == SpecValue::Flag => Some("false".into()),
            _ => self.create_options.defaults.get(key),
        }
    }

    /// What was typed, or else the default.
    pub fn value(&self, key: Key) -> Option<String> {
        match self.text(key).trim() {
            "" => self.fallback(key),
            typed => Some(typed.into()),
        }
    }

    fn source(&self) -> SpecSource {
        let text = self.value(self.kind()).unwrap_or_default();
        match self.kind() {
            Key::Template => SpecSource::Template(text),
            Key::Iso => SpecSource::Iso(text),
            Key::OsTemplate => SpecSource::OsTemplate(text),
            _ => SpecSource::Image(text),
        }
    }

    /// Whether the field means anything with what is chosen elsewhere.
    pub fn shows(&self, field: Field) -> bool {
        let Field::Key(key) = field else { return true };
        let source = self.source();
        let is_fetched = source.url().is_some() || !source.text().contains(':') && source.text().contains(['/', '.']);
        let is_fixed = |address| self.text(address).contains(['.', ':']);
        let wanted = match key {
            _ if self.create_options.lacking.contains(&key) => false,
            _ if Key::SOURCES.contains(&key) => return key == source.key(),
            Key::Checksum | Key::Format | Key::Via => {
                is_fetched && !self.choices(Key::Image).any(|choice| choice.value == source.text())
            }
            Key::Cpu | Key::Agent | Key::User | Key::Password | Key::SshKeys | Key::Snippet => !self.clones_container,
            Key::RebootAfterCloudInit => !self.clones_container,
            Key::Drivers => self.value(Key::Os).as_deref() == Some("windows"),
            Key::Gateway => is_fixed(Key::Ip),
            Key::Gateway6 => is_fixed(Key::Ip6),
            Key::BootTimeout => return source.key() != Key::Iso,
            _ => true,
        };
        wanted && Spec { source: Some(source), ..Spec::default() }.takes(key)
    }

    pub fn choices(&self, key: Key) -> impl Iterator<Item = &Choice> {
        self.create_options.of(key).chain(self.pasted_keys.iter().filter(move |_| key == Key::SshKeys))
    }

    pub fn is_ticked(&self, ssh_key: &Choice) -> bool {
        !self.unticked_keys.contains(ssh_key.value.raw())
    }

    pub fn ticked_keys(&self) -> impl Iterator<Item = &Choice> {
        self.choices(Key::SshKeys).filter(|key| self.is_ticked(key))
    }

    pub fn toggle_key(&mut self, ssh_key: &str) {
        if !self.unticked_keys.remove(ssh_key) {
            self.unticked_keys.insert(ssh_key.into());
        }
    }

    pub fn add_key(&mut self, ssh_key: String) {
        self.unticked_keys.remove(&ssh_key);
        if self.pasted_keys.iter().all(|known| known.value.raw() != ssh_key) {
            let note = "pasted".into();
            self.pasted_keys.push(Choice { field: Key::SshKeys.name(), value: ssh_key.into(), note, unsuitable: None });
        }
    }

    pub fn words(&self, field: Field) -> Option<WordChoices> {
        let Field::Key(key) = field else {
            let chosen = self.kinds().position(|(key, _)| key == self.kind())?;
            return Some(WordChoices { all: self.kinds().map(|(_, word)| word).collect(), chosen, usual: None });
        };
        let (mut all, usual) = match key.value() {
            SpecValue::Flag => (vec!["true", "false"], self.fallback(key)),
            SpecValue::Words(words) => (words.to_vec(), self.fallback(key)),
            _ => return None,
        };
        let usual = all.iter().position(|word| Some(*word) == usual.as_deref()).unwrap_or_else(|| {
            all.insert(0, AUTO);
            0
        });
        let chosen = all.iter().position(|word| *word == self.text(key)).unwrap_or(usual);
        Some(WordChoices { all, chosen, usual: Some(usual) })
    }

    /// Chooses the word after or before the chosen one.
    pub fn cycle(&mut self, field: Field, forward: bool) {
        let Some(WordChoices { all, chosen, usual }) = self.words(field) else { return };
        let at = step_around(chosen, all.len(), forward);
        match field {
            Field::Kind => {
                let chosen = self.kinds().nth(at);
                self.kind = chosen.map(|(key, _)| key);
            }
            // The cluster is told the system, so its default is only an echo.
            Field::Key(Key::Os) if all[at] != AUTO => self.edit(Key::Os).set(all[at]),
            Field::Key(key) => self.edit(key).set(if Some(at) == usual { "" } else { all[at] }),
        }
    }

    /// The fields that are on show and valid. Defaults stay unset, but for the source and the SSH keys.
    pub fn spec(&self) -> Spec {
        let mut spec = Spec::default();
        for key in Key::ALL.iter().copied().filter(|key| self.shows(Field::Key(*key))) {
            let text = match key {
                Key::SshKeys => {
                    let ticked = self.ticked_keys().map(|key| key.value.raw());
                    ticked.chain([self.text(key)]).collect::<Vec<_>>().join("\n")
                }
                _ if key == self.kind() => self.value(key).unwrap_or_default(),
                _ => self.text(key).into(),
            };
            drop(spec.set(key, &text));
        }
        spec.without_idle_keys()
    }

    /// The part of the spec on which the cluster's offerings depend.
    pub fn question(&self) -> Spec {
        let Spec { source, node, storage, bridge, os, .. } = self.spec();
        Spec { source, node, storage, bridge, os, ..Spec::default() }
    }

    /// Each shown field that is wrong, alone or beside another, or is missing.
    pub fn faults(&self) -> BTreeMap<Key, String> {
        let beside = |(key, why)| if key == Key::Image { (self.kind(), "it is required".into()) } else { (key, why) };
        let shown = self.texts.iter().filter(|(key, _)| self.shows(Field::Key(**key)));
        let alone = shown.filter_map(|(key, text)| Some((*key, key.check(text.value()).err()?)));
        self.spec().faults().into_iter().map(beside).chain(alone).collect()
    }
}
