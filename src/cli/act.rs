//! Plan, show, confirm, run and report: the way of every command that changes something.

use std::cell::Cell;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::args::{Format, Global, Order};
use super::exit::Exit;
use super::interrupt::Cancelling;
use super::meter::Meter;
use super::output::{self, remark, say};
use super::{ask, plan_text, progress, resolve};
use crate::model::{Danger, Error, ErrorKind, Guest, Preview, Request, Result, Target, counted};
use crate::service::{Ending, Explained, Outcome, Plan, RunOptions, Source};

/// How many plans are made, or run, side by side.
const AT_ONCE: usize = 4;

const NOBODY_TO_ASK: &str = "there is no terminal to ask on; give --yes to run without asking";

pub struct Job<'a> {
    pub source: &'a Source,
    pub guest: Option<Guest>,
    pub request: Request,
}

/// A job that has been planned, and perhaps run.
pub struct Handled<'a> {
    job: Job<'a>,
    preview: Preview,
    /// `None` after a dry run.
    outcome: Option<Outcome>,
    /// Why it failed, if that is known.
    explained: Option<Explained>,
    /// The user pressed Ctrl-C while it ran.
    pub interrupted: bool,
}

pub async fn run(order: &Order, global: &Global, sources: &[Source]) -> Result<Exit> {
    let mut jobs = jobs(order, sources).await?;
    match order.operation.document().and_then(|field| Some((field, jobs.pop()?))) {
        Some((field, job)) => super::edit::run(field, job, global).await,
        None => finish(jobs, global).await,
    }
}

/// Carries the jobs out, and gives their result.
pub async fn finish(jobs: Vec<Job<'_>>, global: &Global) -> Result<Exit> {
    carried_out(carry_out(jobs, global).await?, global)
}

/// The same for a plan that is already made.
pub async fn finish_planned(job: Job<'_>, plan: Plan, global: &Global) -> Result<Exit> {
    carried_out(show_and_run(vec![job], vec![plan], global).await?, global)
}

fn carried_out(handled: Vec<Handled<'_>>, global: &Global) -> Result<Exit> {
    if global.output == Format::Json {
        output::json(&handled.iter().map(Handled::json).collect::<Vec<_>>());
    }
    Ok(exit_of(&handled))
}

async fn jobs<'a>(order: &Order, sources: &'a [Source]) -> Result<Vec<Job<'a>>> {
    let request = |target| {
        order
            .values
            .iter()
            .fold(Request::new(order.operation, target), |request, (field, value)| request.with(field, value))
    };
    let inventories = resolve::all_inventories(sources).await?;
    let mut jobs: Vec<Job<'a>> = Vec::new();
    for typed in &order.targets {
        let (source, target, guest) = resolve::target(sources, &inventories, order.operation.takes, typed).await?;
        let job = Job { source, guest: guest.cloned(), request: request(target) };
        if jobs.iter().all(|earlier| earlier.request != job.request) {
            jobs.push(job);
        }
    }
    Ok(jobs)
}

/// Shows every plan before any runs, and asks once.
pub async fn carry_out<'a>(jobs: Vec<Job<'a>>, global: &Global) -> Result<Vec<Handled<'a>>> {
    let meter = Meter::new("Checking");
    let jobs = meter.during(expanded(jobs)).await?;
    let plans = stream::iter(&jobs).map(|job| plan(job, jobs.len())).buffered(AT_ONCE).enumerate();
    let plans = plans.map(|(index, plan)| {
        meter.count(0, index + 1, jobs.len());
        plan
    });
    let plans = meter.during(plans.collect::<Vec<_>>()).await;
    show_and_run(jobs, plans.into_iter().collect::<Result<_>>()?, global).await
}

async fn show_and_run<'a>(jobs: Vec<Job<'a>>, plans: Vec<Plan>, global: &Global) -> Result<Vec<Handled<'a>>> {
    // A guest that takes the next free VMID, or a template's trial clone, could take one that another spec asks for.
    let specs = || jobs.iter().filter_map(|job| job.request.spec.as_ref());
    let may_clash =
        specs().any(|spec| spec.vmid.is_some()) && specs().any(|spec| spec.vmid.is_none() || spec.is_template());
    let at_once = if may_clash { 1 } else { AT_ONCE };
    let mut handled: Vec<_> = jobs
        .into_iter()
        .zip(&plans)
        .map(|(job, plan)| Handled { job, preview: plan.preview(), outcome: None, explained: None, interrupted: false })
        .collect();
    let previews: Vec<&Preview> = handled.iter().map(|each| &each.preview).collect();
    let are_of_a_node = handled.iter().all(|each| each.job.guest.is_none() && each.job.request.part.is_some());
    let previews = match are_of_a_node && previews.len() > 1 {
        true => plan_text::overview(&previews),
        false => previews.into_iter().map(plan_text::preview).collect::<Vec<_>>().join("\n\n"),
    };
    // The plan is the result of a dry run, and only progress otherwise.
    match (global.dry_run, global.output) {
        (true, Format::Table) => drop(say(previews)),
        (true, _) => {}
        (false, _) => remark(previews),
    }
    if global.dry_run {
        return Ok(handled);
    }

    let consent = confirm(&handled, global);
    let (cancel, total, ended) = (CancellationToken::new(), handled.len(), Cell::new(0));
    let meter = Arc::new(Meter::new("Running"));
    meter.count(0, 0, total);
    let _cancelling = Cancelling::begin(&cancel);
    let runs = handled.iter_mut().zip(plans).map(async |(each, plan)| {
        let outcome = match &consent {
            Err(why) if each.needs_consent() => Outcome::refused(why.clone()),
            _ => {
                let options = RunOptions {
                    report: progress::reporter(&each.preview, total == 1, &meter),
                    cancel: cancel.clone(),
                    timeout: global.timeout,
                };
                each.job.source.run(plan, options).await
            }
        };
        each.tell(&outcome, global);
        let guest = each.job.guest.as_ref().map(|guest| guest.id.key);
        each.explained = each.job.source.explain_outcome(&outcome, guest).await;
        each.explained.iter().for_each(|explained| remark(super::explain::text(explained, "  ")));
        (each.outcome, each.interrupted) = (Some(outcome), cancel.is_cancelled());
        ended.set(ended.get() + 1);
        meter.count(0, ended.get(), total);
    });
    meter.during(stream::iter(runs).for_each_concurrent(at_once, |run| run)).await;
    Ok(handled)
}

async fn expanded(jobs: Vec<Job<'_>>) -> Result<Vec<Job<'_>>> {
    let mut all = Vec::new();
    for job in jobs {
        let requests = job.source.expand(&job.request).await?;
        all.extend(requests.into_iter().map(|request| Job { source: job.source, guest: job.guest.clone(), request }));
    }
    Ok(all)
}

/// Among many guests, one that cannot be planned is refused by itself.
async fn plan(job: &Job<'_>, among: usize) -> Result<Plan> {
    match job.source.plan(&job.request).await {
        Err(why) if why.kind != ErrorKind::Usage && (among > 1 || Exit::from(&why) != Exit::CannotConnect) => {
            let subject = job.guest.as_ref().map(Guest::label).or(job.request.target.argument()).unwrap_or_default();
            let mut plan = Plan::new(&job.request, format!("{} {subject}", job.request.operation));
            plan.fail(output::with_hint(why.to_string(), why.hint.as_deref()));
            Ok(plan)
        }
        planned => planned,
    }
}

fn confirm(handled: &[Handled<'_>], global: &Global) -> Result<()> {
    let asked: Vec<_> = handled.iter().filter(|each| each.needs_consent()).collect();
    if global.yes || asked.is_empty() {
        return Ok(());
    } else if !ask::can_ask() {
        return Err(Error::refused(NOBODY_TO_ASK));
    }
    let destroyed: Vec<&Job> = asked
        .iter()
        .filter(|each| each.preview.danger() == Danger::Destroys)
        .map(|each| &each.job)
        .filter(|job| job.guest.is_some() || job.request.target.short_name().is_some())
        .collect();
    let typed_out = |job: &&Job| {
        let Some(guest) = &job.guest else {
            let name = job.request.target.short_name().unwrap_or_default();
            return ask::line(&format!("This destroys data. Type {name} to go on:")) == Some(name);
        };
        let answer = ask::line(&format!("This destroys data of {}. Type its name or ID to go on:", guest.label()));
        answer.is_some_and(|answer| {
            answer == guest.id.key.short() || guest.name.as_ref().is_some_and(|name| *name == answer.as_str())
        })
    };
    let question =
        if asked.len() == 1 { "Run this plan?".into() } else { format!("Run {}?", counted(asked.len(), "plan")) };
    let agreed = destroyed.iter().all(typed_out) && (destroyed.len() == asked.len() || ask::confirm(&question));
    if agreed { Ok(()) } else { Err(Error::refused("not confirmed")) }
}

/// Refused counts as such only if nothing at all was changed.
pub fn exit_of(handled: &[Handled<'_>]) -> Exit {
    let faults: Vec<Exit> = handled.iter().map(Handled::exit).filter(|exit| *exit != Exit::Done).collect();
    let changed = handled
        .iter()
        .any(|each| each.outcome.is_some() && each.exit() == Exit::Done && !each.preview.steps.is_empty());
    match faults.first() {
        None => Exit::Done,
        Some(_) if changed || faults.contains(&Exit::Failed) => Exit::Failed,
        Some(first) => *first,
    }
}

impl Handled<'_> {
    fn needs_consent(&self) -> bool {
        !self.preview.steps.is_empty() && !self.job.source.is_read_only()
    }

    pub fn may_have_changed(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| !matches!(outcome.ending, Ending::Refused(_)))
    }

    /// Its checks passed, and there was nobody to confirm it.
    pub fn lacked_consent(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.ending == Ending::Refused(Error::refused(NOBODY_TO_ASK)))
    }

    fn tell(&self, outcome: &Outcome, global: &Global) {
        let title = &self.preview.title;
        let text = || plan_text::outcome(title, outcome);
        match &outcome.ending {
            // The reasons stand just above, in the plan.
            Ending::Refused(_) if self.preview.is_refused() => {
                remark(format_args!("{title}: refused; nothing was changed"))
            }
            Ending::Done if global.output != Format::Table => {}
            Ending::Done if global.wants_markdown() => remark(text()),
            Ending::Done if self.preview.steps.is_empty() => drop(say(format_args!("{title}: nothing to do"))),
            Ending::Done => drop(say(text())),
            _ => remark(text()),
        }
    }

    fn exit(&self) -> Exit {
        match self.outcome.as_ref().map(|outcome| &outcome.ending) {
            None if self.preview.is_refused() => Exit::Refused,
            None | Some(Ending::Done) => Exit::Done,
            Some(Ending::Refused(why)) if Exit::from(why) == Exit::CannotConnect => Exit::CannotConnect,
            Some(Ending::Refused(_)) => Exit::Refused,
            Some(_) => Exit::Failed,
        }
    }

    pub fn json(&self) -> Value {
        let (preview, outcome) = (&self.preview, self.outcome.as_ref());
        let (id, vmid) = match &self.job.request.target {
            Target::Guest(guest) => (guest.to_string(), guest.vmid()),
            Target::Task(task) => (task.key.to_string(), None),
            place @ (Target::Node(_) | Target::Storage(_) | Target::Volume(_)) => {
                (format!("{}/{}", place.source(), place.argument().unwrap_or_default()), None)
            }
            Target::Source(source) => {
                match outcome.and_then(|outcome| outcome.guests.first()).or(preview.guest.as_ref()) {
                    Some(guest) => (guest.to_string(), guest.vmid()),
                    None => (source.to_string(), None),
                }
            }
        };
        let error = match outcome.map(|outcome| &outcome.ending) {
            Some(Ending::StillRunning(what)) => Some(what.clone()),
            Some(ending) => ending.error().map(Error::to_string),
            None => preview.is_refused().then(|| preview.failures().collect::<Vec<_>>().join("; ")),
        };
        let unrun = if preview.is_refused() { "refused" } else { "planned" };
        json!({
            "id": id, "source": self.job.source.id(), "vmid": vmid, "operation": preview.request.operation,
            "part": self.job.request.part.as_ref().map(|part| &part.label),
            "made": outcome.iter().flat_map(|outcome| &outcome.guests).map(|guest| guest.vmid()).collect::<Vec<_>>(),
            "title": preview.title, "summary": preview.summary, "checks": preview.checks, "steps": preview.steps,
            "explanation": self.explained.as_ref().map(super::explain::json),
            "by_hand": preview.by_hand, "outcome": outcome.map_or(unrun, |outcome| outcome.ending.word()), "error": error,
            "notes": outcome.map_or(&[][..], |outcome| &outcome.notes), "task": outcome.and_then(|outcome| Some(&outcome.task.as_ref()?.key)),
        })
    }
}
