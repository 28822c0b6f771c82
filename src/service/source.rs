use std::sync::Arc;

use parking_lot::Mutex;

use super::rates::Rates;
use crate::model::listing::{Listing, Query, Table};
use crate::model::timeline::TIMELINE;
use crate::model::{
    Action, AgentState, Chart, Choice, Diagnosis, Error, Guest, GuestDetail, GuestKey, Inventory, Node, NodeDetail,
    Offerings, Report, Request, Result, ScanProgress, Scope, SourceId, Spec, Storage, StorageDetail, Subject, TaskId,
    Timeframe,
};
use crate::plan::{self, Backend, Claims, Entry, Gate, Journal, Outcome, Plan, Recovery, RunOptions, TaskFollower};
use crate::system::System;

/// One connected profile. Clones share the connection.
#[derive(Clone)]
pub struct Source {
    id: SourceId,
    pub(super) system: Arc<dyn System>,
    pub(super) gate: Gate,
    insecure: bool,
    journal: Journal,
    rates: Arc<Mutex<Rates>>,
    pub(super) networks: Arc<super::address_scan::Networks>,
    pub(super) change_log: Arc<Mutex<super::timeline::ChangeLog>>,
    claims: Claims,
    /// Held by a running part that must not run beside the others.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Source {
    pub(super) fn new(
        id: SourceId,
        system: Arc<dyn System>,
        gate: Gate,
        insecure: bool,
        journal: Journal,
        claims: Claims,
    ) -> Self {
        Self {
            id,
            system,
            gate,
            insecure,
            journal,
            rates: Arc::default(),
            networks: Arc::default(),
            change_log: Arc::default(),
            claims,
            turn: Arc::default(),
        }
    }

    pub fn id(&self) -> &SourceId {
        &self.id
    }

    pub fn is_read_only(&self) -> bool {
        self.gate.read_only
    }

    /// Whether its certificate goes unchecked.
    pub fn is_insecure(&self) -> bool {
        self.insecure
    }

    pub async fn inventory(&self) -> Result<Inventory> {
        let mut inventory = self.system.inventory().await?;
        self.rates.lock().update(&mut inventory.guests);
        self.add_networks(&mut inventory.guests);
        Ok(inventory)
    }

    pub async fn guest_detail(&self, guest: &Guest) -> Result<GuestDetail> {
        self.system.guest_detail(guest).await
    }

    /// May take three seconds, when the agent is silent.
    pub async fn agent(&self, guest: &Guest) -> AgentState {
        self.system.agent(guest).await
    }

    /// Takes about three seconds, and changes nothing.
    pub async fn why(&self, guest: &Guest) -> Result<Diagnosis> {
        self.system.why(guest).await
    }

    pub async fn node_detail(&self, node: &Node) -> Result<NodeDetail> {
        self.system.node_detail(node).await
    }

    pub async fn storage_detail(&self, storage: &Storage) -> Result<StorageDetail> {
        self.system.storage_detail(storage).await
    }

    pub async fn charts(&self, subject: Subject<'_>, timeframe: Timeframe) -> Result<Vec<Chart>> {
        self.system.charts(subject, timeframe).await
    }

    /// Runs the doctor. It changes nothing, and dropping it cancels it.
    pub async fn examine(&self, scope: Scope, report: &(dyn Fn(ScanProgress) + Send + Sync)) -> Result<Report> {
        self.system.examine(scope, report).await
    }

    /// Runs the rules that need only the inventory. No I/O.
    pub fn glance(&self, inventory: &Inventory) -> Report {
        self.system.glance(inventory)
    }

    pub(super) fn guest_of_task(&self, task: &TaskId) -> Option<GuestKey> {
        self.system.guest_of_task(task)
    }

    pub fn follow(&self, task: TaskId) -> TaskFollower {
        TaskFollower::new(self.system.clone(), task)
    }

    /// The action menu of a row. No I/O.
    pub fn actions(&self, subject: Subject<'_>) -> Vec<Action> {
        let mut actions = self.system.actions(subject);
        if let Err(why) = self.gate.permit() {
            actions.iter_mut().for_each(|action| action.unavailable = Some(why.to_string()));
        }
        actions
    }

    pub fn listings(&self) -> Vec<&'static Listing> {
        self.system.listings().into_iter().chain([&TIMELINE]).collect()
    }

    pub async fn list(&self, query: Query<'_>) -> Result<Table> {
        if query.listing.id == TIMELINE.id { self.timeline(query).await } else { self.system.list(query).await }
    }

    pub async fn choices(&self, request: &Request) -> Result<Vec<Choice>> {
        self.system.choices(request).await
    }

    pub async fn present(&self, request: &Request) -> Result<crate::model::Present> {
        self.system.present(request).await
    }

    /// What the cluster offers for a new guest, given what has been chosen so far.
    pub async fn offerings(&self, draft: &Spec) -> Result<Offerings> {
        self.system.offerings(draft).await
    }

    /// The plans that were run on this cluster from this machine, newest first.
    pub async fn history(&self) -> Vec<Entry> {
        let journal = self.journal.clone();
        tokio::task::spawn_blocking(move || journal.entries()).await.unwrap_or_default()
    }

    /// Those that stopped with something half made.
    pub async fn unfinished(&self) -> Vec<Entry> {
        self.history().await.into_iter().filter(Entry::is_unfinished).collect()
    }

    /// A plan like any other, which resumes or undoes an unfinished one.
    pub async fn recover(&self, entry: &Entry, how: Recovery) -> Result<Plan> {
        match (how, entry.resume_request()) {
            _ if !entry.is_unfinished() => Err(Error::refused("that plan has nothing left to resume or undo")),
            (Recovery::Undo, _) => Ok(Plan::undoing(entry, &self.backend()).await),
            (Recovery::Resume, Some(request)) => {
                Ok(self.system.plan(&request).await?.resuming(entry, &self.backend()).await)
            }
            (Recovery::Resume, None) => Err(Error::refused("that plan cannot be resumed; undo it and run it again")),
        }
    }

    fn backend(&self) -> Arc<dyn Backend> {
        self.system.clone()
    }

    /// Stops offering an unfinished plan, and leaves what it made.
    pub fn keep(&self, entry: &Entry) -> Result<()> {
        self.journal.keep(entry).map_err(|why| Error::failed(format!("cannot write the history: {why}")))
    }

    pub async fn templates(&self) -> Result<Vec<crate::model::Template>> {
        self.system.templates().await
    }

    /// The requests that this one stands for: itself, or a part for each node or each clone.
    pub async fn expand(&self, request: &Request) -> Result<Vec<Request>> {
        match request.part {
            Some(_) => Ok(vec![request.clone()]),
            None => self.system.expand(request).await,
        }
    }

    /// Runs the checks and lays out the steps. It changes nothing.
    pub async fn plan(&self, request: &Request) -> Result<Plan> {
        match &request.spec {
            Some(spec) => self.plan_creation(request, spec).await,
            None => self.plan_action(request).await,
        }
    }

    async fn plan_action(&self, request: &Request) -> Result<Plan> {
        let mut plan = self.system.plan(request).await?;
        if super::operation(&request.operation).is_some_and(|operation| operation.urgent) {
            plan.make_urgent();
        }
        let Some(restart) = plan.restart_request() else { return Ok(plan) };
        let is_same_work = |entry: &Entry| {
            let earlier = &entry.header.request;
            earlier.operation == request.operation && earlier.target == request.target && earlier.part == request.part
        };
        match self.unfinished().await.into_iter().find(is_same_work) {
            Some(entry) => Ok(self.system.plan(restart).await?.resuming(&entry, &self.backend()).await),
            None => Ok(plan),
        }
    }

    /// A spec whose last run was cut short is resumed, so that a half-made guest never passes for the finished one.
    async fn plan_creation(&self, request: &Request, spec: &Spec) -> Result<Plan> {
        let is_of_same_guest = |entry: &Entry| {
            let earlier = entry.header.request.spec.as_ref();
            earlier.is_some_and(|earlier| earlier.name == spec.name && earlier.vmid == spec.vmid)
        };
        let Some(entry) = self.unfinished().await.into_iter().find(is_of_same_guest) else {
            return self.system.plan(request).await;
        };
        let is_unchanged =
            entry.header.request.spec.as_ref().is_some_and(|earlier| earlier.to_yaml() == spec.to_yaml());
        let Some(mut resume) = entry.resume_request().filter(|_| is_unchanged) else {
            let mut plan = Plan::new(request, format!("Create {}", spec.name));
            let history = self.id.command("history");
            plan.fail(format!(
                "another spec of that name was left unfinished; resume, undo or keep it with `{history}`"
            ));
            return Ok(plan);
        };
        // The journal has no secrets.
        if let Some(resumed) = &mut resume.spec {
            (resumed.source, resumed.cloud_init) = (spec.source.clone(), spec.cloud_init.clone());
        }
        Ok(self.system.plan(&resume).await?.resuming(&entry, &self.backend()).await)
    }

    pub async fn run(&self, plan: Plan, options: RunOptions) -> Outcome {
        let in_turn = plan.request().part.as_ref().is_some_and(|part| part.in_turn);
        let _turn = if in_turn { Some(self.turn.lock().await) } else { None };
        match self.gate.permit() {
            Ok(permit) => plan::run(plan, self.backend(), permit, &self.journal, &self.claims, options).await,
            Err(why) => Outcome::refused(why),
        }
    }
}
