//! What a virtualisation system offers to the service. A new action or rule never adds a method here.

use async_trait::async_trait;
use secrecy::SecretString;

use crate::model::{
    Action, AgentState, Chart, Choice, Guest, GuestDetail, Inventory, Node, NodeDetail, Offerings, Request, Result,
    Spec, Storage, StorageDetail, Subject, Timeframe,
};
use crate::plan::{Backend, Plan};

#[async_trait]
pub trait System: Backend {
    /// Logs in if that is still to do, and refreshes everything that the lists show.
    async fn inventory(&self) -> Result<Inventory>;

    async fn guest_detail(&self, guest: &Guest) -> Result<GuestDetail>;

    /// Apart from the detail, because a silent agent takes seconds to say so.
    async fn agent(&self, guest: &Guest) -> AgentState;

    async fn node_detail(&self, node: &Node) -> Result<NodeDetail>;

    async fn storage_detail(&self, storage: &Storage) -> Result<StorageDetail>;

    async fn charts(&self, subject: Subject<'_>, timeframe: Timeframe) -> Result<Vec<Chart>>;

    /// The operations for this kind of row, with the reason why each cannot be used on it. No I/O.
    fn actions(&self, subject: Subject<'_>) -> Vec<Action>;

    /// What the cluster offers for the fields of a request's form.
    async fn choices(&self, request: &Request) -> Result<Vec<Choice>>;

    /// What the cluster offers for a new guest, given what has been chosen so far.
    async fn offerings(&self, _draft: &Spec) -> Result<Offerings> {
        Err(crate::model::Error::refused("guests cannot be created on this kind of system"))
    }

    async fn plan(&self, request: &Request) -> Result<Plan>;
}

/// A secret that only the user can give, asked for at the moment of need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// Such as `Password for root@pam`.
    pub prompt: String,
    /// Why it is needed.
    pub reason: String,
}

#[async_trait]
pub trait Prompter: Send + Sync {
    /// `None` when the user declines, or there is nobody to ask.
    async fn ask(&self, question: Question) -> Option<SecretString>;
}
