//! The commands that mean the same whatever is on show. The rest go to the view on top.

use super::App;
use crate::tui::command::Command;
use crate::tui::doctor;
use crate::tui::event::{Effect, News};
use crate::tui::overlays::{ConfirmQuit, Palette, PlanDialog, Sheet, actions, fixes};
use crate::tui::view::{Context, Input, Intent, Role};
use crate::tui::wizard::{self, Errand, Occasion};
use crate::tui::{pages, reach};

impl App {
    pub(super) fn obey(&mut self, command: Command) {
        let picks = || self.page().picks(&self.world);
        let loses_nothing =
            || self.world.jobs.running().next().is_none() && self.world.drafts.titles(&self.world.jobs).is_empty();
        let intent = match command {
            Command::Quit if loses_nothing() || self.top().role() == Role::Quit => Intent::Effect(Effect::Quit),
            Command::Quit => Intent::Overlay(Box::new(ConfirmQuit::default())),
            Command::Suspend => Intent::Effect(Effect::Suspend),
            Command::Help if self.top().role() != Role::Sheet => Intent::Overlay(Box::new(Sheet::help())),
            _ if !self.overlays.is_empty() => return self.give(Input::Command(command)),
            Command::Status => Intent::Overlay(Box::new(Sheet::status())),
            Command::ShowJob(job) => Intent::Overlay(Box::new(PlanDialog::showing(job))),
            Command::Palette => {
                Intent::Overlay(Box::new(Palette::new(self.page().scope(&self.world), &picks(), &self.world)))
            }
            Command::Refresh => {
                self.tell(&News::Outdated);
                Intent::Effect(Effect::Refresh(None))
            }
            Command::Show(screen) => {
                let cx = &mut Context { world: &mut self.world, intents: &mut self.intents };
                self.pages.drain(..).for_each(|mut page| page.closed(cx));
                return self.screens.show(screen, &self.world);
            }
            Command::Actions => {
                return self.with_top(|view, cx| actions::open_menu(&view.picks(cx.world), view.offers(), cx));
            }
            Command::List(listing) => {
                return self.with_top(|view, cx| pages::open_listing(listing, &view.picks(cx.world), cx));
            }
            Command::Operate(operation) => {
                return self.with_top(|view, cx| actions::begin(operation, view.picks(cx.world), cx));
            }
            Command::Reach(way) => return self.with_top(|view, cx| reach::begin(way, &view.picks(cx.world), cx)),
            Command::Own(index) => {
                return self.with_top(|view, cx| reach::own::begin(index, &view.picks(cx.world), cx));
            }
            Command::Profiles => self.profile_menu(),
            Command::Switch(only) => self.choose_profiles(only),
            Command::Fix => return self.with_top(|view, cx| fixes::begin(view.findings(cx.world), cx)),
            Command::Why if self.top().role() != Role::Why => {
                return self.with_top(|view, cx| doctor::open_why(&view.picks(cx.world), cx));
            }
            Command::Scan => return self.toggle_scan(),
            Command::ProblemsOnly => {
                self.world.problems_only = !self.world.problems_only;
                Intent::News(News::Examined)
            }
            Command::New => return self.with_top(|view, cx| wizard::open(&view.picks(cx.world), cx)),
            Command::Unfinished => Intent::Effect(Errand::Unfinished(Occasion::Asked).into()),
            Command::Plans => return self.with_top(|_, cx| actions::open_plans(cx)),
            _ => return self.give(Input::Command(command)),
        };
        self.intents.push(intent);
    }
}
