use std::{fmt, str::FromStr};

/// Something wrong with the cluster. Written as `dead-node=pve3` or `no-quorum`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Powered off: `offline` after 7 s, its guests `unknown` after 5 min, calls get 595. Healing boots it.
    DeadNode(String),
    /// Its API is frozen: calls get 596 after 30 s, and writes still run once it is healed.
    HungNode(String),
    /// Its pvestatd is stopped: rows freeze, then turn `unknown` after 5 min. Direct calls work.
    SilentNode(String),
    /// Runs a qemu-server older than 8.3.4, which never tries ACPI while the agent option is on.
    OldNode(String),
    /// The node that answers is cut off from the others' votes.
    NoQuorum,
    InactiveStorage(String),
    /// The storage has no room left, and its running VMs freeze with `io-error`.
    FullStorage(String),
    /// The next write whose `METHOD /path` contains this text runs, and the connection closes without a reply.
    LostReply(String),
    /// The next write whose `METHOD /path` contains this text gets a 500, and does not run.
    RefusedWrite(String),
    /// The next task of this type fails halfway and cleans up as the real one would.
    TaskFails(String),
    /// The next task of this type is killed halfway, leaving its locks and volumes.
    TaskKilled(String),
}

type Maker = fn(String) -> Fault;

const NAMES: [(&str, &str, Maker); 10] = [
    ("dead-node", "NODE", Fault::DeadNode),
    ("hung-node", "NODE", Fault::HungNode),
    ("silent-node", "NODE", Fault::SilentNode),
    ("old-node", "NODE", Fault::OldNode),
    ("inactive-storage", "STORAGE", Fault::InactiveStorage),
    ("full-storage", "STORAGE", Fault::FullStorage),
    ("lost-reply", "PATH", Fault::LostReply),
    ("refused-write", "PATH", Fault::RefusedWrite),
    ("task-fails", "TYPE", Fault::TaskFails),
    ("task-killed", "TYPE", Fault::TaskKilled),
];

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "no-quorum" {
            return Ok(Self::NoQuorum);
        }
        let known = text.split_once('=').and_then(|(name, subject)| {
            NAMES.iter().find(|known| known.0 == name).map(|known| known.2(subject.into()))
        });
        known.ok_or_else(|| {
            let choices = NAMES.map(|(name, subject, _)| format!("{name}={subject}")).join(", ");
            format!("unknown fault '{text}': choose no-quorum, {choices}")
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoQuorum => f.write_str("no-quorum"),
            Self::DeadNode(node) => write!(f, "dead-node={node}"),
            Self::HungNode(node) => write!(f, "hung-node={node}"),
            Self::SilentNode(node) => write!(f, "silent-node={node}"),
            Self::OldNode(node) => write!(f, "old-node={node}"),
            Self::InactiveStorage(storage) => write!(f, "inactive-storage={storage}"),
            Self::FullStorage(storage) => write!(f, "full-storage={storage}"),
            Self::LostReply(path) => write!(f, "lost-reply={path}"),
            Self::RefusedWrite(path) => write!(f, "refused-write={path}"),
            Self::TaskFails(kind) => write!(f, "task-fails={kind}"),
            Self::TaskKilled(kind) => write!(f, "task-killed={kind}"),
        }
    }
}
