//! A system and steps that do as a test tells them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::model::{
    Aspect, Danger, Error, GuestId, GuestState, GuestStatus, Identity, LogLine, LogPage, Mark, Request, Result,
    SourceId, Spec, StepAbout, TaskId, TaskState, Text, WriteEffect,
};
use crate::plan::{
    Backend, Claims, Context, Entry, Found, Freshness, Gate, Journal, Leftovers, Made, Outcome, Permit, Plan, Proof,
    Recovery, RunOptions, Sent, Step, Touch, Undone, Verification, VolumeChange, run,
};

const LINES_PER_PAGE: usize = 3;

pub fn guest(vmid: u32) -> GuestId {
    GuestId::with_vmid(&SourceId::new("lab"), vmid)
}

pub fn new_guest(vmid: u32) -> Made {
    Made::Guest { guest: guest(vmid), proof: Proof::of_mark(Mark::random()) }
}

pub fn file(name: &str) -> Made {
    Made::Volume { node: "pve1".into(), volume: name.into() }
}

pub fn task() -> TaskId {
    TaskId { source: SourceId::new("lab"), key: "task".into() }
}

/// `generation` tells it from other guests with this VMID.
pub fn stopped(vmid: u32, generation: &str) -> GuestState {
    let identity = Identity { generated: generation.into(), lifecycle: None };
    GuestState::new(guest(vmid), format!("{vmid} app"), identity)
        .with_power(&GuestStatus::Stopped)
        .with_value(Aspect::Name, Some("app"))
        .with_entries(Aspect::Snapshots, [])
        .with_entries(Aspect::Settings, [("cores".into(), "1".into()), ("memory".into(), "512".into())])
}

/// What someone else does to the world.
pub type Change = fn(&mut World);

#[derive(Default)]
pub struct World {
    pub guests: BTreeMap<u32, GuestState>,
    pub users: Vec<String>,
    /// What each read of the task gives. The last is given from then on.
    pub task: VecDeque<Result<TaskState>>,
    /// In place of those, the whole log at each read, with `|` between its lines. It has ended once it says OK, and `?` is
    /// a failed read.
    pub logs: VecDeque<&'static str>,
    /// Why guests cannot be read.
    pub outage: Option<Error>,
    pub undo_fault: Option<Error>,
    /// The steps that were sent, and what was aborted or undone.
    pub writes: Vec<String>,
}

impl World {
    pub fn change(&mut self, vmid: u32, change: impl FnOnce(GuestState) -> GuestState) {
        let changed = change(self.guests.remove(&vmid).unwrap());
        self.guests.insert(vmid, changed);
    }
}

#[derive(Default)]
pub struct System(pub Mutex<World>);

#[async_trait]
impl Backend for System {
    async fn task_log(&self, _: &TaskId, from: usize) -> Result<LogPage> {
        if let Some(log) = self.0.lock().logs.pop_front() {
            let lines = log.split_terminator('|').skip(from).take(LINES_PER_PAGE);
            let lines: Vec<_> =
                lines.map(|text| LogLine { is_warning: text.starts_with("WARN: "), ..LogLine::new(text) }).collect();
            let state = if log.ends_with("OK") { TaskState::Ok } else { TaskState::Running };
            let page = LogPage { more: lines.len() == LINES_PER_PAGE, lines, state };
            return if log == "?" { Err(Error::failed("no answer")) } else { Ok(page) };
        }
        let states = &mut self.0.lock().task;
        let state = if states.len() > 1 { states.pop_front() } else { states.front().cloned() };
        Ok(LogPage { lines: Vec::new(), state: state.unwrap()?, more: false })
    }

    async fn abort_task(&self, task: &TaskId, permit: &Permit) -> Sent {
        permit.allow(&Touch::Task(task.key.clone()), &[]).unwrap();
        let mut world = self.0.lock();
        world.writes.push("abort".into());
        world.task = [Ok(TaskState::Failed("interrupted".into()))].into();
        Sent::Done
    }

    fn was_busy(&self, why: &Error) -> bool {
        why.message == "busy"
    }

    async fn cluster_id(&self) -> String {
        "lab".into()
    }

    async fn guest_state(&self, guest: &GuestId, _: Option<&GuestState>) -> Result<Option<GuestState>> {
        let world = self.0.lock();
        world.outage.clone().map_or(Ok(world.guests.get(&guest.vmid().unwrap()).cloned()), Err)
    }

    async fn volume_users(&self, _: &VolumeChange, _: Freshness) -> Result<Vec<String>> {
        Ok(self.0.lock().users.clone())
    }

    async fn find_made(&self, made: &Made, _: &Entry, _: Recovery) -> Result<Found> {
        let guest = made.new_guest().map(|guest| self.0.lock().guests.get(&guest.vmid().unwrap()).cloned());
        Ok(match guest {
            Some(None) => Found::Nothing,
            guest => {
                let volumes = vec![Text::from("local:disk")];
                Found::Own(Leftovers { guest: guest.flatten(), node: "pve1".into(), volumes, uses: Vec::new() }.into())
            }
        })
    }

    async fn undo(&self, made: &Made, _: &Leftovers, _: &Permit) -> Result<Undone> {
        let mut world = self.0.lock();
        world.undo_fault.clone().map_or(Ok(()), Err)?;
        world.writes.push(format!("undo {made}"));
        world.guests.retain(|_, state| Some(&state.guest) != made.new_guest());
        Ok(Undone::TakenBack)
    }
}

type Deed = Box<dyn Fn(&mut World) + Send + Sync>;

pub struct Scripted {
    system: Arc<System>,
    about: StepAbout,
    touch: Touch,
    effects: Vec<WriteEffect>,
    claim: Option<Made>,
    deed: Deed,
    /// Once these are used up, it is done.
    answers: Mutex<VecDeque<Sent>>,
    verify: Box<dyn Fn() -> Result<Verification> + Send + Sync>,
    is_abortable: bool,
    duration: Duration,
}

impl Scripted {
    pub fn danger(self, danger: Danger) -> Self {
        Self { about: self.about.danger(danger), ..self }
    }

    pub fn touching(self, touch: Touch) -> Self {
        Self { touch, ..self }
    }

    pub fn with_effect(self, effect: WriteEffect) -> Self {
        Self { effects: vec![effect], ..self }
    }

    /// Makes a guest, or claims a file.
    pub fn making(self, made: Made) -> Self {
        let Some(guest) = made.new_guest().cloned() else { return Self { claim: Some(made), ..self } };
        let (touch, vmid) = (Touch::NewGuest(guest.key), guest.vmid().unwrap());
        Self { claim: Some(made), touch, ..self }
            .doing(move |world| drop(world.guests.insert(vmid, stopped(vmid, "own"))))
    }

    /// What happens to the world as it is sent, by its own doing or someone else's.
    pub fn doing(self, deed: impl Fn(&mut World) + Send + Sync + 'static) -> Self {
        Self { deed: Box::new(deed), ..self }
    }

    pub fn answered(self, answers: impl IntoIterator<Item = Sent>) -> Self {
        Self { answers: Mutex::new(answers.into_iter().collect()), ..self }
    }

    pub fn verified_by(self, verify: impl Fn() -> Result<Verification> + Send + Sync + 'static) -> Self {
        Self { verify: Box::new(verify), ..self }
    }

    pub fn failing(self) -> Self {
        self.verified_by(|| Ok(Verification::not_done("it broke")))
    }

    /// Reading it back takes this long.
    pub fn lasting(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    pub fn abortable(self) -> Self {
        Self { is_abortable: true, ..self }
    }
}

impl Step for Scripted {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn claim(&self, _: &Context) -> Result<Option<Made>> {
        Ok(self.claim.clone())
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        if let Err(why) = permit.allow(&self.touch, &self.effects) {
            return Sent::Refused(why);
        }
        let mut world = self.system.0.lock();
        world.writes.push(self.about.title.clone());
        (self.deed)(&mut world);
        self.answers.lock().pop_front().unwrap_or(Sent::Done)
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        if !self.duration.is_zero() {
            tokio::time::sleep(self.duration).await;
        }
        (self.verify)()
    }

    fn is_abortable(&self) -> bool {
        self.is_abortable
    }

    fn is_lost_race(&self, why: &Error) -> bool {
        why.message == "taken"
    }
}

/// A system with the stopped guest 100, and a terminal's journal and claims.
pub struct Bench {
    pub system: Arc<System>,
    pub folder: Arc<TempDir>,
    pub journal: Journal,
    pub claims: Claims,
    pub cancel: CancellationToken,
    pub timeout: Option<Duration>,
}

impl Bench {
    pub fn new() -> Self {
        let system = Arc::<System>::default();
        system.0.lock().guests.insert(100, stopped(100, "first"));
        Self::open(system, tempfile::tempdir().unwrap().into())
    }

    pub fn other_terminal(&self) -> Self {
        Self::open(self.system.clone(), self.folder.clone())
    }

    fn open(system: Arc<System>, folder: Arc<TempDir>) -> Self {
        let journal = Journal::new(Some(folder.path().join("journal")), SourceId::new("lab"), vec!["lab".into()]);
        let claims = Claims::new(Some(folder.path().join("claims")));
        Self { system, folder, journal, claims, cancel: CancellationToken::new(), timeout: None }
    }

    pub fn world(&self) -> parking_lot::MutexGuard<'_, World> {
        self.system.0.lock()
    }

    pub fn writes(&self) -> Vec<String> {
        self.world().writes.clone()
    }

    pub fn backend(&self) -> Arc<dyn Backend> {
        self.system.clone()
    }

    /// A step that changes the guest 100.
    pub fn step(&self, title: &str) -> Scripted {
        Scripted {
            system: self.system.clone(),
            about: StepAbout::new(title),
            touch: Touch::Guest(guest(100).key),
            effects: Vec::new(),
            claim: None,
            deed: Box::new(|_| {}),
            answers: Mutex::default(),
            verify: Box::new(|| Ok(Verification::done())),
            is_abortable: false,
            duration: Duration::ZERO,
        }
    }

    pub fn bare_plan(&self, steps: impl IntoIterator<Item = Scripted>) -> Plan {
        let spec = serde_json::from_str::<Spec>(r#""{name: app, template: 9000}""#).unwrap();
        let mut plan = Plan::new(&Request::create(&SourceId::new("lab"), spec), "Test".into());
        for step in steps {
            plan.step(step);
        }
        plan
    }

    /// A plan that has declared the guest 100 as it is now.
    pub fn plan(&self, steps: impl IntoIterator<Item = Scripted>) -> Plan {
        let mut plan = self.bare_plan(steps);
        plan.changes_guest(self.world().guests[&100].clone());
        plan
    }

    pub async fn run(&self, plan: Plan) -> Outcome {
        let options = RunOptions { report: Arc::new(drop), cancel: self.cancel.clone(), timeout: self.timeout };
        run(plan, self.backend(), Gate { read_only: false }.permit().unwrap(), &self.journal, &self.claims, options)
            .await
    }

    /// How it ended, as the user reads it.
    pub async fn ending(&self, plan: Plan) -> String {
        self.run(plan).await.ending.to_string()
    }

    pub fn entry(&self) -> Entry {
        self.journal.entries().remove(0)
    }
}
