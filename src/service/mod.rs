//! Sources, polling and the read-only gate: all that the front ends may use.

mod connect;
mod poller;
mod rates;
mod source;

pub use connect::{open, operations, own_token_command};
pub use poller::{Poll, Poller};
pub use source::Source;

pub use crate::plan::{Ending, Entry, Outcome, Plan, Progress, Recovery, RunOptions, TaskUpdate};
pub use crate::system::{Prompter, Question};
