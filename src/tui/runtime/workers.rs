//! Does what effects ask of the sources. Each kind of work has its own lane, so none delays another.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::examiner::{self, Examiner};
use super::slot::Slot;
use super::{Sender, errands, visits};
use crate::model::listing::Query;
use crate::model::{Error, Filter, Inventory, Request, Result, SourceId, Tally, TaskId};
use crate::service::{Plan, Poller, RunOptions, Source};
use crate::tui::event::{Detail, DoctorEffect, Effect, Event, News, PlanEvent, Resource};
use crate::tui::state::{Pick, PlanId};
use crate::tui::wizard::Errand;

struct Lanes {
    source: Source,
    poller: Poller,
    examiner: Examiner,
    detail: Slot,
    agent: Slot,
    charts: Slot,
    listing: Slot,
    choices: Slot,
    present: Slot,
}

impl Lanes {
    fn new(source: Source, events: Sender) -> Self {
        let (examiner, polled) = (Examiner::new(source.clone(), events.clone()), source.clone());
        let poller = Poller::spawn(source.clone(), move |poll| examiner::deliver(poll, &polled, &events));
        Self {
            source,
            poller,
            examiner,
            detail: Slot::new(),
            agent: Slot::new(),
            charts: Slot::new(),
            listing: Slot::new(),
            choices: Slot::new(),
            present: Slot::new(),
        }
    }
}

enum Planned {
    One(Box<Plan>),
    /// The request stands for these, each with a plan of its own.
    Many(Vec<Request>),
}

impl Planned {
    fn one(plan: Plan) -> Self {
        Self::One(plan.into())
    }
}

/// A plan's task holds the plan, and waits to be told to run it. Dropping `go` ends the wait.
struct PlanHandle {
    go: Option<oneshot::Sender<()>>,
    cancel: CancellationToken,
}

pub struct Workers {
    sources: Vec<Lanes>,
    plans: HashMap<PlanId, PlanHandle>,
    follower: Option<JoinHandle<()>>,
    visit: Option<JoinHandle<()>>,
    seeking: JoinSet<Tally>,
    events: Sender,
}

impl Workers {
    pub fn new(sources: Vec<Source>, events: Sender) -> Self {
        let sources = sources.into_iter().map(|source| Lanes::new(source, events.clone())).collect();
        Self { sources, plans: HashMap::new(), follower: None, visit: None, seeking: JoinSet::new(), events }
    }

    /// A source that is out of view is asked nothing.
    pub fn watch(&mut self, sources: Vec<Source>) {
        let mut left = std::mem::take(&mut self.sources);
        for source in sources {
            let kept = left.iter().position(|lanes| lanes.source.id() == source.id()).map(|at| left.remove(at));
            self.sources.push(kept.unwrap_or_else(|| Lanes::new(source, self.events.clone())));
        }
        left.iter_mut().for_each(|lanes| lanes.examiner.perform(DoctorEffect::CancelScan));
    }

    fn seek(&mut self, serial: u64, filter: &Filter, inventories: Vec<Arc<Inventory>>) {
        self.seeking = JoinSet::new();
        for inventory in inventories {
            let Some(source) = self.lanes(&inventory.source).map(|lanes| lanes.source.clone()) else { continue };
            let (filter, events, id) = (filter.clone(), self.events.clone(), inventory.source.clone());
            let report =
                move |tally: &Tally| _ = events.send(Event::News(News::Sought(serial, id.clone(), tally.clone())));
            self.seeking.spawn(async move { source.scan_for(&filter, &inventory, report).await });
        }
    }

    fn lanes(&self, source: &SourceId) -> Option<&Lanes> {
        self.sources.iter().find(|lanes| lanes.source.id() == source)
    }

    fn fetch<F>(&self, source: &SourceId, slot: fn(&Lanes) -> &Slot, read: impl FnOnce(Source) -> F)
    where
        F: Future<Output = News> + Send + 'static,
    {
        let Some(lanes) = self.lanes(source) else { return };
        let (events, news) = (self.events.clone(), read(lanes.source.clone()));
        slot(lanes).offer(async move { _ = events.send(Event::News(news.await)) });
    }

    pub fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Touch => self.sources.iter().for_each(|lanes| lanes.poller.touch()),
            Effect::Refresh(only) => {
                let wanted = |lanes: &&Lanes| only.as_ref().is_none_or(|only| only == lanes.source.id());
                self.sources.iter().filter(wanted).for_each(|lanes| lanes.poller.refresh());
            }
            Effect::Detail(resource) => {
                let pick = Pick::of(resource.subject());
                self.fetch(
                    &pick.source().clone(),
                    |lanes| &lanes.detail,
                    async move |source| {
                        let detail = match &resource {
                            Resource::Guest(guest) => source.guest_detail(guest).await.map(Detail::Guest),
                            Resource::Node(node) => source.node_detail(node).await.map(Detail::Node),
                            Resource::Storage(storage) => source.storage_detail(storage).await.map(Detail::Storage),
                        };
                        News::Detail(pick, detail)
                    },
                );
            }
            Effect::Agent(guest) => self.fetch(
                &guest.id.source.clone(),
                |lanes| &lanes.agent,
                async move |source| News::Agent(Pick::Guest(guest.id.clone()), source.agent(&guest).await),
            ),
            Effect::Charts(resource, timeframe) => {
                let pick = Pick::of(resource.subject());
                self.fetch(
                    &pick.source().clone(),
                    |lanes| &lanes.charts,
                    async move |source| {
                        News::Charts(pick, timeframe, source.charts(resource.subject(), timeframe).await)
                    },
                );
            }
            Effect::List(listing, id, resource) => self.fetch(
                &id.clone(),
                |lanes| &lanes.listing,
                async move |source| {
                    let subject = resource.as_ref().map(Resource::subject);
                    let table = source.list(Query { listing, subject, values: &[] }).await;
                    News::Listed(listing.id, id, subject.map(Pick::of), table)
                },
            ),
            Effect::Choices(request) => self.fetch(
                &request.target.source().clone(),
                |lanes| &lanes.choices,
                async move |source| {
                    let choices = source.choices(&request).await;
                    News::Choices(request, choices)
                },
            ),
            Effect::Present(request) => self.fetch(
                &request.target.source().clone(),
                |lanes| &lanes.present,
                async move |source| {
                    let present = source.present(&request).await;
                    News::Present(request, present)
                },
            ),
            Effect::Doctor(source, effect) => {
                if let Some(lanes) = self.sources.iter_mut().find(|lanes| *lanes.source.id() == source) {
                    lanes.examiner.perform(effect);
                }
            }
            Effect::Follow(serial, task) => self.follow(serial, task),
            Effect::Unfollow => self.follower.take().into_iter().for_each(|follower| follower.abort()),
            Effect::Plan(id, request) => self.plan(id, &request.target.source().clone(), async move |source| {
                let request = errands::anchored(request).await;
                let requests = source.expand(&request).await?;
                if requests.iter().eq([&request]) {
                    source.plan(&request).await.map(Planned::one)
                } else {
                    Ok(Planned::Many(requests))
                }
            }),
            Effect::Recover(id, entry, how) => {
                let source = entry.header.request.target.source().clone();
                self.plan(id, &source, async move |source| source.recover(&entry, how).await.map(Planned::one));
            }
            Effect::Visit(serial, visit) => {
                let sources = self.sources.iter().map(|lanes| lanes.source.clone()).collect();
                let visit = tokio::spawn(visits::run(visit, serial, sources, self.events.clone()));
                self.visit.replace(visit).into_iter().for_each(|earlier| earlier.abort());
            }
            Effect::EndVisit => self.visit.take().into_iter().for_each(|visit| visit.abort()),
            Effect::Seek(serial, filter, inventories) => self.seek(serial, &filter, inventories),
            Effect::Wizard(errand) => self.errand(errand),
            Effect::Run(id) => _ = self.plans.get_mut(&id).and_then(|plan| plan.go.take()).map(|go| go.send(())),
            Effect::Cancel(job) => {
                self.plans.iter().filter(|(id, _)| id.job == job).for_each(|(_, plan)| plan.cancel.cancel())
            }
            Effect::Forget(job) => self.plans.retain(|id, _| id.job != job),
            Effect::Copy(_)
            | Effect::Edit(..)
            | Effect::Open(_)
            | Effect::Watch(_)
            | Effect::Lend(..)
            | Effect::Suspend
            | Effect::Quit => {}
        }
    }

    fn follow(&mut self, serial: u64, task: TaskId) {
        let Some(lanes) = self.lanes(&task.source) else { return };
        let (mut follower, events) = (lanes.source.follow(task), self.events.clone());
        let following = tokio::spawn(async move {
            loop {
                let update = follower.next().await;
                let goes_on = update.as_ref().map_or_else(Error::is_passing, |update| !update.is_last());
                if events.send(Event::News(News::Log(serial, update))).is_err() || !goes_on {
                    return;
                }
            }
        });
        self.follower.replace(following).into_iter().for_each(|earlier| earlier.abort());
    }

    fn errand(&self, errand: Errand) {
        let lanes = if let Errand::Offerings(source, _) = &errand { self.lanes(source) } else { None };
        let (sources, events) = (self.sources.iter().map(|lanes| lanes.source.clone()).collect(), self.events.clone());
        let work = async move {
            if let Some(reply) = errands::run(errand, sources).await {
                _ = events.send(Event::News(News::Wizard(reply)));
            }
        };
        match lanes {
            Some(lanes) => lanes.choices.offer(work),
            None => drop(tokio::spawn(work)),
        }
    }

    fn plan<F>(&mut self, id: PlanId, source: &SourceId, make: impl FnOnce(Source) -> F)
    where
        F: Future<Output = Result<Planned>> + Send + 'static,
    {
        let Some(lanes) = self.lanes(source) else { return };
        let (source, events, planning) = (lanes.source.clone(), self.events.clone(), make(lanes.source.clone()));
        let ((go, mut told), cancel) = (oneshot::channel(), CancellationToken::new());
        self.plans.insert(id, PlanHandle { go: Some(go), cancel: cancel.clone() });
        let report = Arc::new(move |event| _ = events.send(Event::Plan(id, event)));
        tokio::spawn(async move {
            let planned = tokio::select! {
                planned = planning => planned,
                _ = &mut told => return,
            };
            let planned = match planned {
                Ok(Planned::Many(requests)) => return report(PlanEvent::Expanded(requests)),
                Ok(Planned::One(plan)) => Ok(*plan),
                Err(why) => Err(why),
            };
            report(PlanEvent::Planned(planned.as_ref().map(|plan| plan.preview()).map_err(Error::clone)));
            let Ok(plan) = planned else { return };
            if told.await.is_ok() {
                let progress = report.clone();
                let report_progress = Arc::new(move |step| progress(PlanEvent::Progress(step)));
                report(PlanEvent::Ended(
                    source.run(plan, RunOptions { report: report_progress, cancel, timeout: None }).await,
                ));
            }
        });
    }
}
