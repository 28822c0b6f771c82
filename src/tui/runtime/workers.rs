//! Does what effects ask of the sources. Each kind of work has its own lane, so none delays another.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::doctor::DoctorWorker;
use super::request_slot::RequestSlot;
use super::{Sender, remote, wizard};
use crate::model::listing::Query;
use crate::model::{AddressScanCount, Error, Filter, Inventory, SourceId, Target, TaskId};
use crate::service::{Batch, Source};
use crate::tui::command::JobId;
use crate::tui::event::wizard::WizardEffect;
use crate::tui::event::{Broadcast, Detail, Effect, Event, OwnedSubject};

struct SourceWorkers {
    source: Source,
    doctor: DoctorWorker,
    detail: RequestSlot,
    agent: RequestSlot,
    charts: RequestSlot,
    listing: RequestSlot,
    choices: RequestSlot,
    present: RequestSlot,
}

impl SourceWorkers {
    fn new(source: Source, events: Sender) -> Self {
        Self {
            doctor: DoctorWorker::new(source.clone(), events),
            source,
            detail: RequestSlot::new(),
            agent: RequestSlot::new(),
            charts: RequestSlot::new(),
            listing: RequestSlot::new(),
            choices: RequestSlot::new(),
            present: RequestSlot::new(),
        }
    }
}

pub struct Workers {
    sources: Vec<SourceWorkers>,
    follower: Option<JoinHandle<()>>,
    remote: Option<JoinHandle<()>>,
    address_scans: JoinSet<AddressScanCount>,
    events: Sender,
}

impl Workers {
    pub fn new(sources: Vec<Source>, events: Sender) -> Self {
        let sources = sources.into_iter().map(|source| SourceWorkers::new(source, events.clone())).collect();
        Self { sources, follower: None, remote: None, address_scans: JoinSet::new(), events }
    }

    /// A source that is out of view is asked nothing.
    pub fn watch(&mut self, sources: Vec<Source>) {
        let mut left = std::mem::take(&mut self.sources);
        for source in sources {
            let kept = left.iter().position(|workers| workers.source.id() == source.id()).map(|at| left.remove(at));
            self.sources.push(kept.unwrap_or_else(|| SourceWorkers::new(source, self.events.clone())));
        }
    }

    fn scan_addresses(&mut self, serial: u64, filter: &Filter, inventories: Vec<Arc<Inventory>>) {
        self.address_scans = JoinSet::new();
        for inventory in inventories {
            let Some(source) = self.workers(&inventory.source).map(|workers| workers.source.clone()) else { continue };
            let (filter, events, id) = (filter.clone(), self.events.clone(), inventory.source.clone());
            let report = move |tally: &AddressScanCount| {
                _ = events.send(Event::Broadcast(Broadcast::AddressScanProgressed(serial, id.clone(), tally.clone())))
            };
            self.address_scans.spawn(async move { source.scan_for(&filter, &inventory, report).await });
        }
    }

    fn all_sources(&self) -> Vec<Source> {
        self.sources.iter().map(|workers| workers.source.clone()).collect()
    }

    fn workers(&self, source: &SourceId) -> Option<&SourceWorkers> {
        self.sources.iter().find(|workers| workers.source.id() == source)
    }

    fn fetch<F>(&self, source: &SourceId, slot: fn(&SourceWorkers) -> &RequestSlot, read: impl FnOnce(Source) -> F)
    where
        F: Future<Output = Broadcast> + Send + 'static,
    {
        let Some(workers) = self.workers(source) else { return };
        let (events, broadcast) = (self.events.clone(), read(workers.source.clone()));
        slot(workers).submit(async move { _ = events.send(Event::Broadcast(broadcast.await)) });
    }

    pub fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::UserActive => self.sources.iter().for_each(|workers| workers.doctor.monitor.touch()),
            Effect::Refresh(only) => {
                let wanted = |workers: &&SourceWorkers| only.as_ref().is_none_or(|only| only == workers.source.id());
                self.sources.iter().filter(wanted).for_each(|workers| workers.doctor.monitor.refresh());
            }
            Effect::Detail(resource) => {
                let target = resource.target();
                self.fetch(
                    &target.source().clone(),
                    |workers| &workers.detail,
                    async move |source| {
                        let detail = match &resource {
                            OwnedSubject::Guest(guest) => source.guest_detail(guest).await.map(Detail::Guest),
                            OwnedSubject::Node(node) => source.node_detail(node).await.map(Detail::Node),
                            OwnedSubject::Storage(storage) => source.storage_detail(storage).await.map(Detail::Storage),
                        };
                        Broadcast::Detail(target, detail)
                    },
                );
            }
            Effect::Agent(guest) => self.fetch(
                &guest.id.source.clone(),
                |workers| &workers.agent,
                async move |source| Broadcast::Agent(Target::Guest(guest.id.clone()), source.agent(&guest).await),
            ),
            Effect::Charts(resource, timeframe) => {
                let target = resource.target();
                self.fetch(
                    &target.source().clone(),
                    |workers| &workers.charts,
                    async move |source| {
                        Broadcast::Charts(target, timeframe, source.charts(resource.subject(), timeframe).await)
                    },
                );
            }
            Effect::List(listing, of, resource) => self.fetch(
                &of.source().clone(),
                |workers| &workers.listing,
                async move |source| {
                    let subject = resource.as_ref().map(OwnedSubject::subject);
                    let table = source.list(Query { listing, subject, values: &[] }).await;
                    Broadcast::Listed(listing.id, of, table)
                },
            ),
            Effect::Choices(request) => self.fetch(
                &request.target.source().clone(),
                |workers| &workers.choices,
                async move |source| {
                    let choices = source.choices(&request).await;
                    Broadcast::Choices(request, choices)
                },
            ),
            Effect::Prefill(request) => self.fetch(
                &request.target.source().clone(),
                |workers| &workers.present,
                async move |source| {
                    let present = source.prefill(&request).await;
                    Broadcast::Prefill(request, present)
                },
            ),
            Effect::Doctor(source, effect) => {
                if let Some(workers) = self.workers(&source) {
                    workers.doctor.perform(effect);
                }
            }
            Effect::Follow(serial, task) => self.follow(serial, task),
            Effect::Unfollow => self.follower.take().into_iter().for_each(|follower| follower.abort()),
            Effect::Batch(job, batch, cancel) => self.start_batch(job, batch, cancel),
            Effect::Remote(serial, request) => {
                let request = tokio::spawn(remote::run(request, serial, self.all_sources(), self.events.clone()));
                self.remote.replace(request).into_iter().for_each(|earlier| earlier.abort());
            }
            Effect::EndRemote => self.remote.take().into_iter().for_each(|request| request.abort()),
            Effect::ScanAddresses(serial, filter, inventories) => self.scan_addresses(serial, &filter, inventories),
            Effect::Wizard(effect) => self.perform_for_wizard(effect),
            Effect::FindUnfinished(trigger) => {
                let (sources, events) = (self.all_sources(), self.events.clone());
                tokio::spawn(async move {
                    let entries = join_all(sources.iter().map(Source::unfinished)).await.concat();
                    _ = events.send(Event::Broadcast(Broadcast::Unfinished(trigger, entries)));
                });
            }
            Effect::KeepUnfinished(entry) => {
                let Some(workers) = self.workers(entry.header.request.target.source()) else { return };
                let (source, events) = (workers.source.clone(), self.events.clone());
                tokio::task::spawn_blocking(move || {
                    if let Err(why) = source.keep(&entry) {
                        _ = events.send(Event::Broadcast(Broadcast::KeepFailed(why)));
                    }
                });
            }
            Effect::Copy(_)
            | Effect::Edit(..)
            | Effect::Open(_)
            | Effect::Watch(_)
            | Effect::RunProgram(..)
            | Effect::Suspend
            | Effect::Quit => {}
        }
    }

    fn follow(&mut self, serial: u64, task: TaskId) {
        let Some(workers) = self.workers(&task.source) else { return };
        let (mut follower, events) = (workers.source.follow(task), self.events.clone());
        let following = tokio::spawn(async move {
            loop {
                let update = follower.next().await;
                let goes_on = update.as_ref().map_or_else(Error::is_transient, |update| !update.is_last());
                if events.send(Event::Broadcast(Broadcast::Log(serial, update))).is_err() || !goes_on {
                    return;
                }
            }
        });
        self.follower.replace(following).into_iter().for_each(|earlier| earlier.abort());
    }

    fn perform_for_wizard(&self, effect: WizardEffect) {
        let workers = if let WizardEffect::CreateOptions(source, _) = &effect { self.workers(source) } else { None };
        let (sources, events) = (self.all_sources(), self.events.clone());
        let work = async move {
            if let Some(reply) = wizard::run(effect, sources).await {
                _ = events.send(Event::Broadcast(Broadcast::Wizard(reply)));
            }
        };
        match workers {
            Some(workers) => workers.choices.submit(work),
            None => drop(tokio::spawn(work)),
        }
    }

    fn start_batch(&self, job: JobId, mut batch: Batch, cancel: CancellationToken) {
        let sources = self.all_sources();
        let events = self.events.clone();
        tokio::spawn(async move {
            if let Batch::New { stages, .. } = &mut batch {
                for request in stages.iter_mut().flat_map(|stage| &mut stage.requests) {
                    *request = wizard::anchored(request.clone()).await;
                }
            }
            let reports = events.clone();
            let report = Arc::new(move |event| _ = reports.send(Event::Batch(job, event)));
            let result = match cancel.run_until_cancelled(batch.plan(sources, report)).await {
                Some(Ok(planned)) => {
                    planned.run(cancel, None).await;
                    Ok(())
                }
                Some(Err(why)) => Err(why),
                None => return,
            };
            _ = events.send(Event::BatchEnded(job, result));
        });
    }
}
