//! A console that has been asked for, or is open.

use super::guest::At;

#[derive(Clone)]
pub struct Proxy {
    pub target: ConsoleTarget,
    pub path: String,
    pub user: String,
    pub ticket: String,
    /// Of its task.
    pub pid: u32,
    pub stage: Stage,
}

#[derive(Clone)]
pub enum ConsoleTarget {
    /// With the serial port that was asked for.
    Guest(At, Option<String>),
    Node(usize),
}

#[derive(Clone, PartialEq)]
pub enum Stage {
    Listening,
    Connected,
    Ended,
    Failed,
}
