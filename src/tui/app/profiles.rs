//! Which of the profiles are in view.

use super::App;
use crate::model::command_without_cluster;
use crate::service::Source;
use crate::tui::overlays::{Menu, MenuItem};
use crate::tui::prelude::*;

impl App {
    pub(super) fn profile_menu(&self) -> Intent {
        let world = &self.world;
        if world.profiles.len() < 2 {
            let login = command_without_cluster("login");
            return Intent::Say(Tone::Warning, format!("There is no other profile; `{login}` saves one."));
        }
        let rows = world.profiles.iter().enumerate().map(|(index, card)| {
            let state = if world.cluster(&card.id).is_some() { "in view" } else { "" };
            let note = listed([card.note.as_str(), state].into_iter().filter(|words| !words.is_empty()));
            MenuItem::new(Command::Switch(Some(index)), card.id.to_string(), note)
        });
        let all = MenuItem::new(Command::Switch(None), "All of them", "merged, with a column for the source");
        let other = world.profiles.iter().position(|card| world.cluster(&card.id).is_none());
        Intent::Overlay(Box::new(
            Menu::new("Profiles", rows.chain([all]).collect()).starting_at(Command::Switch(other.or(Some(0)))),
        ))
    }

    pub(super) fn choose_profiles(&self, only: Option<usize>) -> Intent {
        let chosen = self.world.profiles.iter().enumerate().filter(|(index, _)| only.is_none_or(|only| only == *index));
        Intent::Effect(Effect::Open(chosen.map(|(_, card)| card.clone()).collect()))
    }

    /// A profile that cannot be opened does not keep the others out of view.
    pub(super) fn switch_to(&mut self, opened: Vec<Result<Source>>) {
        let mut remarks: Vec<_> = opened.iter().filter_map(|it| it.as_ref().err()).map(in_full).collect();
        let sources: Vec<_> = opened.into_iter().flatten().collect();
        if !sources.is_empty() {
            while !self.overlays.is_empty() || !self.pages.is_empty() {
                self.close_top();
            }
            let adds_any = sources.iter().any(|source| self.world.cluster(source.id()).is_none());
            remarks.extend(self.replace_clusters(&sources));
            let ids = self.world.clusters.iter().map(|cluster| cluster.id.clone()).collect();
            self.intents.push(Intent::Effect(Effect::Watch(ids)));
            self.intents.extend(adds_any.then(|| Intent::Effect(Effect::FindUnfinished(Trigger::Startup))));
            self.broadcast(&Broadcast::Polled);
            self.broadcast(&Broadcast::FindingsChanged);
        }
        self.intents.extend((!remarks.is_empty()).then(|| Intent::Say(Tone::Warning, remarks.join("\n"))));
    }

    /// No plan is ever shown under the name of another cluster: one that runs keeps its own in view, and the rest go.
    fn replace_clusters(&mut self, sources: &[Source]) -> Vec<String> {
        let world = &mut self.world;
        let is_on = |job: &Job, id: &SourceId| job.items.iter().any(|item| item.request.target.source() == id);
        let mut left = std::mem::take(&mut world.clusters);
        for source in sources {
            let kept = left.iter().position(|cluster| cluster.id == *source.id()).map(|at| left.remove(at));
            world.clusters.push(kept.unwrap_or_else(|| Cluster::of(source)));
        }
        let (busy, idle): (Vec<_>, Vec<_>) =
            left.into_iter().partition(|cluster| world.jobs.running().any(|job| is_on(job, &cluster.id)));
        let stale = world.jobs.started().filter(|job| idle.iter().any(|cluster| is_on(job, &cluster.id)));
        for job in stale.map(|job| job.id).collect::<Vec<_>>() {
            world.jobs.remove(job);
        }
        let remarks =
            busy.iter().map(|cluster| format!("{} stays in view, since a plan is running on it", cluster.id)).collect();
        world.clusters.extend(busy);
        remarks
    }
}
