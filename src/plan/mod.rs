//! Plans: checks and steps, the runner that follows them, and what it reports. It knows no operation.

mod builder;
mod follow;
mod gate;
mod journal;
mod ledger;
mod made;
mod progress;
mod recovery;
mod runner;
mod step;
mod stillness;

pub use builder::Plan;
pub use follow::{TaskFollower, TaskUpdate};
pub use gate::{Gate, Permit};
pub use journal::{Entry, Journal};
pub use made::{Made, Proof, Stop, Undone};
pub use progress::{Ending, Outcome, Progress, Reporter};
pub use recovery::Recovery;
pub use runner::{RunOptions, run};
pub use step::{Backend, Context, Look, Sent, Step};
