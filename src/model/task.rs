use std::fmt;

use jiff::Timestamp;

use super::{GuestKey, TaskId, Text, counted};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum TaskState {
    Running,
    /// It ended, with the server's words for why.
    Failed(Text),
    /// It succeeded, with this many warnings.
    Warnings(u32),
    Ok,
    /// Last seen running on a node that no longer answers.
    Unknown,
}

impl TaskState {
    pub fn word(&self) -> &'static str {
        self.into()
    }

    pub fn succeeded(&self) -> bool {
        matches!(self, Self::Ok | Self::Warnings(_))
    }

    pub fn failure(&self) -> Option<&Text> {
        if let Self::Failed(why) = self { Some(why) } else { None }
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(why) => why.fmt(f),
            Self::Warnings(count) => f.pad(&format!("ok, {}", counted(*count as usize, "warning"))),
            other => f.pad(other.word()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    pub node: Text,
    /// The system's word for the work, such as `qmstart`.
    pub kind: Text,
    /// The work and what it is done to, in plain words: `Start 100`.
    pub title: String,
    /// The guest whose VMID is in the task's id.
    pub guest: Option<GuestKey>,
    pub user: Text,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub state: TaskState,
}

impl Task {
    pub fn is_running(&self) -> bool {
        self.state == TaskState::Running
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    pub text: Text,
    /// How far the work is, from 0 to 1, if this line says so.
    pub progress: Option<f64>,
}

/// A stretch of a task's log, and the task's state just before it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct LogPage {
    pub lines: Vec<LogLine>,
    pub state: TaskState,
    /// More lines are already there.
    pub more: bool,
}
