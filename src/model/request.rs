use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Error, Group, Guest, GuestId, Mark, Node, NodeId, Result, ShellCommand, Size, SourceId, Spec, Storage, StorageId,
    StoredVolume, Task, TaskId, check_pasted_url, escaped, parse_duration, without_secrets,
};

/// A row that the user has picked.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Guest(&'a Guest),
    Node(&'a Node),
    Storage(&'a Storage),
    Task(&'a Task),
}

/// What a request is to be done to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Guest(GuestId),
    Task(TaskId),
    /// The cluster as a whole, for a guest that is yet to be made.
    Source(SourceId),
    Node(NodeId),
    Storage(StorageId),
    Volume(StoredVolume),
}

impl Target {
    pub fn source(&self) -> &SourceId {
        match self {
            Self::Guest(guest) => &guest.source,
            Self::Task(task) => &task.source,
            Self::Source(source) => source,
            Self::Node(node) => &node.source,
            Self::Storage(storage) | Self::Volume(StoredVolume { storage, .. }) => &storage.source,
        }
    }

    /// What a command takes for it within its source.
    pub fn argument(&self) -> Option<String> {
        match self {
            Self::Guest(guest) => Some(guest.key.short()),
            Self::Task(task) => Some(task.key.to_string()),
            Self::Source(_) => None,
            Self::Node(node) => Some(node.name.to_string()),
            Self::Storage(storage) => Some(format!("{}/{}", storage.node, storage.name)),
            Self::Volume(volume) => Some(format!("{}/{}", volume.storage.node, volume.key)),
        }
    }

    /// What must be typed to destroy it, for those that are not guests.
    pub fn short_name(&self) -> Option<String> {
        match self {
            Self::Guest(_) | Self::Task(_) | Self::Source(_) => None,
            Self::Node(NodeId { name, .. }) | Self::Storage(StorageId { name, .. }) => Some(name.to_string()),
            Self::Volume(volume) => Some(volume.file_name().to_string()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// One guest or many, each with its own plan.
    Guests,
    OneGuest,
    Task,
    Node,
    Storage,
    /// One volume or many. They are no rows of the inventory, so a storage's content offers their requests.
    Volumes,
}

impl Takes {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Guests | Self::OneGuest => "guest",
            Self::Task => "task",
            Self::Node => "node",
            Self::Storage => "storage",
            Self::Volumes => "volume",
        }
    }

    pub fn suits(self, subject: Subject<'_>) -> bool {
        matches!(
            (self, subject),
            (Self::Guests | Self::OneGuest, Subject::Guest(_))
                | (Self::Task, Subject::Task(_))
                | (Self::Node, Subject::Node(_))
                | (Self::Storage, Subject::Storage(_))
        )
    }
}

/// An operation as the front ends know it. Its command, menu entry and form are made from this.
#[derive(Debug, PartialEq, Eq)]
pub struct Operation {
    /// Stable: it is the name that keymaps bind, and the command's name as `spelling` gives it.
    pub id: &'static str,
    pub title: &'static str,
    pub about: &'static str,
    pub group: Group,
    pub takes: Takes,
    pub fields: &'static [Field],
    /// It may go ahead of a plan that is already running on the guest.
    pub urgent: bool,
}

impl Operation {
    /// Whether the console must show a form first. Other fields keep their defaults there.
    pub fn needs_form(&self) -> bool {
        self.fields.iter().any(|field| field.presence != Presence::Rare)
    }

    /// The field for which the user's editor is opened, in place of a form or a flag.
    pub fn document(&self) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.kind == FieldKind::Document)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// Its value is `true` when it is set.
    Flag,
    Text,
    /// Items with commas between them.
    List,
    Number,
    Size,
    Duration,
    /// On or off. Left unset, it changes nothing.
    Switch,
    /// Text whose empty value is meant, and removes the setting.
    Setting,
    /// Many lines, written in the user's editor.
    Document,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Required, and given without its name on the command line.
    Positional,
    /// Optional, and given last and without its name.
    Trailing,
    Required,
    Optional,
    /// Optional, and left out of the form. A plan offers it when it would help.
    Rare,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    /// Stable: it is the flag's name.
    pub name: &'static str,
    pub help: &'static str,
    pub kind: FieldKind,
    pub presence: Presence,
}

impl Field {
    pub const fn new(name: &'static str, kind: FieldKind, presence: Presence, help: &'static str) -> Self {
        Self { name, help, kind, presence }
    }

    pub fn is_required(&self) -> bool {
        matches!(self.presence, Presence::Positional | Presence::Required)
    }

    /// Says what is wrong with a value, as far as that can be told without the server.
    pub fn check(&self, value: &str) -> Result<(), String> {
        match self.kind {
            FieldKind::Setting | FieldKind::Document => Ok(()),
            // As from a variable that is not set. The default that it would get may be "all", or "do not verify".
            FieldKind::Text | FieldKind::List if value.trim().is_empty() => Err("it is empty".into()),
            FieldKind::List if value.split([',', ';']).any(|item| item.trim().is_empty()) => {
                Err("one of its items is empty".into())
            }
            FieldKind::Text | FieldKind::List => check_pasted_url(value),
            FieldKind::Switch => value.parse::<Switch>().map(drop),
            FieldKind::Flag => value.parse::<bool>().map(drop).map_err(|_| "it is true or false".into()),
            FieldKind::Number => {
                value.trim().parse::<u32>().map(drop).map_err(|_| format!("'{}' is not a number", escaped(value)))
            }
            FieldKind::Size => value.parse::<Size>().map(drop),
            FieldKind::Duration => parse_duration(value).map(drop),
        }
    }

    /// Adds a value to a command line as the command would take it.
    pub fn append_to(&self, command: ShellCommand, value: &str) -> ShellCommand {
        match (self.presence, self.kind) {
            (Presence::Positional | Presence::Trailing, _) => command.arg(without_secrets(value)),
            (_, FieldKind::Flag) => command.arg(format_args!("--{}", self.name)),
            _ => command.option(self.name, value),
        }
    }

    pub fn fault(&self, why: impl Display) -> Error {
        Error::usage(format!("{}: {why}", self.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "on" | "yes" | "true" | "1" => Ok(Self(true)),
            "off" | "no" | "false" | "0" => Ok(Self(false)),
            _ => Err(format!("'{}' is neither on nor off", escaped(text))),
        }
    }
}

impl Display for Switch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.0 { "on" } else { "off" })
    }
}

/// A guest as it was when its form or editor opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub guest: GuestId,
    pub identity: super::Identity,
    pub settings: BTreeMap<String, super::Text>,
}

impl Seen {
    pub fn get(&self, key: &str) -> Option<&super::Text> {
        self.settings.get(key)
    }
}

/// What a form or an editor starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Present {
    pub values: Vec<(&'static Field, String)>,
    /// The fields that mean nothing for this kind of guest.
    pub unsuited: &'static [Field],
    pub seen: Option<Seen>,
}

impl Present {
    pub fn value(&self, field: &Field) -> &str {
        self.values.iter().find(|(known, _)| *known == field).map_or("", |(_, value)| value)
    }
}

/// A value that the cluster offers for a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub field: &'static str,
    pub value: super::Text,
    /// Shown beside it, such as its free space.
    pub note: String,
    /// Why it will not do.
    pub unsuitable: Option<String>,
}

/// What the user asked for, as plain data. Arguments, forms and offers all produce one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub operation: String,
    pub target: Target,
    values: BTreeMap<String, String>,
    /// For a guest that is to be created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<Box<Spec>>,
    /// The mark of the interrupted plan that this one goes on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumes: Option<Mark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// What the user started from. A setting that someone has changed since is not overwritten.
    #[serde(skip)]
    pub seen: Option<Seen>,
    /// Never written down, since it may hold a password.
    #[serde(skip)]
    document: Option<String>,
}

/// One of the requests into which another was expanded. They only read their guest, so they may share it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// What sets it apart, such as its node.
    pub label: String,
    /// It must not run beside the others.
    pub in_turn: bool,
}

impl Request {
    pub fn new(operation: &Operation, target: Target) -> Self {
        Self::named(operation.id, target)
    }

    fn named(operation: &str, target: Target) -> Self {
        let (operation, values) = (operation.into(), BTreeMap::new());
        Self { operation, target, values, spec: None, resumes: None, part: None, seen: None, document: None }
    }

    /// The id of the operation that takes a spec instead of fields, and so is in no menu.
    pub const CREATE: &str = "create";

    pub fn create(source: &SourceId, spec: Spec) -> Self {
        Self { spec: Some(spec.into()), ..Self::named(Self::CREATE, Target::Source(source.clone())) }
    }

    pub fn resuming(self, mark: Mark) -> Self {
        Self { resumes: Some(mark), ..self }
    }

    /// For writing down. A spec leaves out its own secrets when it is written.
    pub fn without_secrets(&self) -> Self {
        let values = self.values.iter().map(|(name, value)| (name.clone(), without_secrets(value))).collect();
        Self { values, ..self.clone() }
    }

    pub fn into_part(self, part: Part) -> Self {
        Self { part: Some(part), ..self }
    }

    /// Sets a field as it was typed. A blank value leaves it unset, unless it is a `Setting`.
    pub fn with(mut self, field: &Field, value: impl Display) -> Self {
        match value.to_string().trim() {
            _ if field.kind == FieldKind::Document => self.document.replace(value.to_string()),
            "" if field.kind != FieldKind::Setting => self.values.remove(field.name),
            value => self.values.insert(field.name.into(), value.into()),
        };
        self
    }

    pub fn text(&self, field: &Field) -> Option<&str> {
        match field.kind {
            FieldKind::Document => self.document.as_deref(),
            _ => self.values.get(field.name).map(String::as_str),
        }
    }

    /// The names of the fields that are set.
    pub fn given(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    pub fn flag(&self, field: &Field) -> bool {
        self.text(field) == Some("true")
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, field: &Field) -> Result<Option<T>> {
        self.text(field).map(|text| text.parse().map_err(|why| field.fault(why))).transpose()
    }

    pub fn required<T: FromStr<Err: Display>>(&self, field: &Field) -> Result<T> {
        self.optional(field)?.ok_or_else(|| field.fault("it is required"))
    }

    pub fn duration(&self, field: &Field) -> Result<Option<Duration>> {
        self.text(field).map(|text| parse_duration(text).map_err(|why| field.fault(why))).transpose()
    }
}

/// An entry of the action menu.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub operation: &'static Operation,
    /// Why it is dimmed.
    pub unavailable: Option<String>,
}
