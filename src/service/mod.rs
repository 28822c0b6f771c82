//! Sources, polling and the read-only gate: all that the front ends may use.

mod connect;
mod explaining;
mod finding;
mod poller;
mod rates;
mod reach;
#[cfg(test)]
mod reference;
pub mod registry;
mod source;
mod watching;

#[cfg(test)]
pub use connect::cluster_listings;
pub use connect::{listings, open, operation, operations, own_token_command};
pub use explaining::Explained;
pub use poller::{Poll, Poller};
pub use reach::browse;
pub use source::Source;

pub use crate::doctor::Board;
pub use crate::doctor::explain::Verdict as Recognition;
pub use crate::net::{Line, LineInput};
pub use crate::plan::{Ending, Entry, Outcome, Plan, Progress, Recovery, RunOptions, TaskUpdate};
pub use crate::system::{Nobody, Prompter, Question};
