use std::collections::BTreeMap;
use std::str::FromStr;

use bytes::Bytes;

use super::prelude::*;
use crate::sim::request::Incoming;

/// An authenticated request that has found its route.
#[derive(Clone)]
pub struct Call {
    /// A user or token id.
    pub who: String,
    pub node: usize,
    /// The node that took the connection.
    pub entry: usize,
    /// The values of the route's placeholders.
    pub path: BTreeMap<String, String>,
    pub last_segment: String,
    pub params: BTreeMap<String, Vec<String>>,
    pub upload: Option<Bytes>,
}

impl Call {
    pub fn new(who: String, path: BTreeMap<String, String>, incoming: Incoming) -> Self {
        let last_segment = incoming.request.path.rsplit('/').next().unwrap_or_default().into();
        let entry = incoming.entry;
        Self { who, node: entry, entry, path, last_segment, params: incoming.request.params, upload: incoming.upload }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.path.get(name).or_else(|| self.params.get(name)?.last()).map(String::as_str)
    }

    /// A parameter that the schema or the path makes certain.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some("1")
    }

    pub fn kind(&self) -> Kind {
        if self.path.get("kind").is_some_and(|kind| kind == "lxc") { Kind::Container } else { Kind::Vm }
    }

    pub fn at(&self) -> At {
        At { node: self.node, kind: self.kind(), vmid: self.number("vmid").unwrap_or(0) }
    }

    /// Where, and for whom, a task of this call runs.
    pub fn origin(&self) -> (usize, &str) {
        (self.node, &self.who)
    }

    /// A token of root's is not root.
    pub fn is_root(&self) -> bool {
        self.who == ROOT
    }

    pub fn root_only(&self, name: &str) -> Result {
        match self.get(name) {
            Some(value) if value != "0" && !self.is_root() => {
                Err(Refusal::parameter(name, "Only root may use this option."))
            }
            _ => Ok(()),
        }
    }

    pub fn skip_lock(&self) -> Result<bool> {
        self.root_only("skiplock").map(|()| self.flag("skiplock"))
    }

    /// Fills the `{placeholders}` of a privilege's path.
    pub fn fill(&self, template: &str) -> String {
        let part = |part| match str::strip_prefix(part, '{') {
            Some(name) => self.text(name.trim_end_matches('}')),
            None => part,
        };
        template.split('/').map(part).collect::<Vec<_>>().join("/")
    }
}
