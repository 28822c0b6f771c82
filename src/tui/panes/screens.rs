//! Where the screen on show puts its lists, and what keys do to them.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::address_scan::{self, AddressScan};
use super::list::List;
use super::screen::{PaneId, Screen, TABLES};
use crate::model::{Finding, Subject, Target};
use crate::tui::command::{Command, Scope};
use crate::tui::doctor::Findings;
use crate::tui::event::{Broadcast, Effect};
use crate::tui::overlays::{Menu, MenuItem};
use crate::tui::pages;
use crate::tui::remote::{self, CONSOLE};
use crate::tui::state::World;
use crate::tui::view::{Context, Input, Tone, View};
use crate::tui::widgets::{Doc, Hint, put_lines};

pub struct Screens {
    pub current: Screen,
    lists: [List; 7],
    findings: Findings,
    focus: PaneId,
    filtering: bool,
    scan: Option<AddressScan>,
    /// Where each list was last drawn, in the order that the focus moves.
    places: Vec<(PaneId, Rect)>,
}

impl Screens {
    pub fn new() -> Self {
        let lists = TABLES.map(List::new);
        Self {
            current: Screen::Overview,
            lists,
            findings: Findings::default(),
            focus: PaneId::Guests,
            filtering: false,
            scan: None,
            places: Vec::new(),
        }
    }

    pub fn show(&mut self, screen: Screen, world: &World) {
        self.findings.show(screen == Screen::Doctor, world);
        (self.current, self.focus, self.filtering) = (screen, screen.info().2[0], false);
        self.places.clear();
    }

    fn list(&self) -> &List {
        &self.lists[self.focus as usize]
    }

    fn list_mut(&mut self) -> &mut List {
        &mut self.lists[self.focus as usize]
    }

    fn handle(&mut self, command: Command, cx: &mut Context) {
        let (world, list) = (&*cx.world, &mut self.lists[self.focus as usize]);
        list.hold(world);
        match command {
            Command::Open => {
                list.subject(world).and_then(pages::open).into_iter().for_each(|page| cx.intents.push(page))
            }
            Command::Back if !list.query.value().is_empty() => list.clear_query(world),
            Command::Back => list.marks.clear(),
            Command::Filter => self.filtering = true,
            Command::Reverse => list.sort_by(list.sort, world),
            Command::SortBy(column) => list.sort_by(column, world),
            Command::Sort => {
                let menu = sort_menu(list, world);
                cx.overlay(menu);
            }
            Command::Mark | Command::MarkAll if self.focus != PaneId::Guests => {
                cx.say(Tone::Warning, "Only guests can be marked.");
            }
            Command::Mark => list.toggle_mark(world),
            Command::MarkAll => list.toggle_all_marks(world),
            Command::Copy => {
                let ids: Vec<_> = self.targets(world).iter().map(Target::id).collect();
                match ids.as_slice() {
                    [] => {}
                    [id] => cx.copy(id, id.clone()),
                    ids => cx.copy(&format!("{} ids", ids.len()), ids.join(" ")),
                }
            }
            movement => list.step(movement, world),
        }
    }

    fn move_focus(&mut self, forward: bool) {
        let Some(at) = self.places.iter().position(|(pane, _)| *pane == self.focus) else { return };
        let step = if forward { 1 } else { self.places.len() - 1 };
        self.focus = self.places[(at + step) % self.places.len()].0;
    }

    fn type_filter(&mut self, input: Input, world: &World) {
        let list = &mut self.lists[self.focus as usize];
        match input {
            Input::Command(Command::Open) => self.filtering = list.query_fault.is_some(),
            Input::Command(Command::Back) => {
                list.clear_query(world);
                self.filtering = false;
            }
            Input::Command(movement) => list.step(movement, world),
            typed if list.query.edit(&typed) => list.query_changed(world),
            _ => {}
        }
    }

    fn would_scan(&self) -> bool {
        self.focus == PaneId::Guests
            && self.list().query_fault.is_none()
            && address_scan::is_needed(self.list().query.value())
    }

    fn end_outdated_scan(&mut self, cx: &mut Context) {
        if self.scan.take_if(|scan| scan.query != self.lists[PaneId::Guests as usize].query.value()).is_some() {
            cx.effect(Effect::ScanAddresses(0, Default::default(), Vec::new()));
        }
    }

    fn click(&mut self, at: Position, cx: &mut Context) {
        let Some((pane, _)) = self.places.iter().find(|(_, area)| area.contains(at)) else { return };
        let had_focus = std::mem::replace(&mut self.focus, *pane) == *pane;
        self.filtering &= had_focus;
        if self.focus == PaneId::Findings {
            if self.findings.click(at, cx.world) && had_focus {
                self.findings.input(Input::Command(Command::Open), cx);
            }
        } else if self.list_mut().click(at, cx.world) && had_focus {
            self.filtering = false;
            self.handle(Command::Open, cx);
        }
    }

    fn arrange(&self, area: Rect) -> Vec<(PaneId, Rect)> {
        let panes = self.current.info().2;
        if panes.len() == 1 || area.height < 14 || area.width < 60 {
            return vec![(panes[0], area)];
        }
        let most = (area.height / 6).max(3);
        let rows = |pane: PaneId| self.lists[pane as usize].all.len().clamp(1, most.into()) as u16 + 2;
        let above = rows(PaneId::NodesInBrief).max(rows(PaneId::StorageInBrief));
        let below = rows(PaneId::TasksInBrief).max(self.findings.len().min(most.into()) as u16 + 2).max(4);
        let [top, middle, bottom] = Layout::vertical([Length(above), Fill(1), Length(below)]).areas(area);
        let [left, right] = Layout::horizontal([Fill(1), Fill(1)]).areas(top);
        let [problems, tasks] = Layout::horizontal([Fill(1), Fill(1)]).areas(bottom);
        panes.iter().copied().zip([middle, problems, tasks, left, right]).collect()
    }

    fn prompt(&self, width: u16, world: &World) -> Vec<Line<'static>> {
        let mut doc = Doc::new(&world.theme, width);
        if self.filtering {
            let mut line = Line::from(Span::styled("/", world.theme.key));
            line.extend(self.list().query.spans(usize::from(width).saturating_sub(1)));
            if self.list().query.value().is_empty() {
                line.push_span(Span::styled(
                    format!(" text, {}, ! to negate", self.list().table.info().rows.key_names()),
                    world.theme.muted,
                ));
            }
            doc.line(line);
            self.list().query_fault.iter().for_each(|why| doc.signed(Tone::Bad, why));
        }
        match &self.scan {
            Some(scan) if self.current.info().2.contains(&PaneId::Guests) => scan.write(&mut doc),
            None if self.filtering && self.would_scan() => {
                doc.muted("A guest is found by its address once a scan has reached it.")
            }
            _ => {}
        }
        doc.lines
    }
}

fn sort_menu(list: &List, world: &World) -> Menu {
    let columns = list.heads.iter().enumerate().filter(|(column, _)| list.offers(*column, world));
    let item = |(column, head): (usize, &super::columns::ColumnHead)| {
        let note = if column == list.sort { "the order now; choose it to reverse" } else { "" };
        MenuItem::new(Command::SortBy(column), head.title, note)
    };
    Menu::new("Sort by", columns.map(item).collect()).starting_at(Command::SortBy(list.sort))
}

impl View for Screens {
    fn scope(&self, world: &World) -> Scope {
        if self.filtering { Scope::Typing } else { self.findings.scope(world) }
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Click(at) => self.click(at, cx),
            Input::Command(Command::Open) if self.filtering && self.would_scan() => {
                (self.scan, self.filtering) = (AddressScan::start(self.list().query.value(), cx), false);
            }
            input if self.filtering => self.type_filter(input, cx.world),
            Input::Command(command @ (Command::Next | Command::Previous)) if self.current != Screen::Doctor => {
                self.move_focus(command == Command::Next);
            }
            input if self.focus == PaneId::Findings => self.findings.input(input, cx),
            Input::Command(command) => self.handle(command, cx),
            Input::Key(key) if self.current == Screen::Overview => self.findings.jump(key, cx),
            Input::Key(_) | Input::Paste(_) => {}
        }
        self.end_outdated_scan(cx);
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        self.findings.receive(broadcast, cx);
        self.end_outdated_scan(cx);
        self.scan.iter_mut().for_each(|scan| scan.receive(broadcast, cx));
        match broadcast {
            Broadcast::FindingsChanged => self.lists.iter_mut().for_each(|list| list.examined(cx.world)),
            Broadcast::Polled => self.lists.iter_mut().for_each(|list| list.reload(cx.world)),
            Broadcast::GuestCreated(guest) => {
                self.show(if self.current == Screen::Overview { Screen::Overview } else { Screen::Guests }, cx.world);
                self.list_mut().select(Target::Guest(guest.clone()), cx.world);
            }
            Broadcast::JobStarted(job) => {
                for item in cx.world.jobs.get(*job).iter().flat_map(|job| &job.items) {
                    if let Target::Guest(guest) = &item.request.target {
                        self.lists[PaneId::Guests as usize].marks.remove(guest);
                    }
                }
            }
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let prompt = self.prompt(area.width.saturating_sub(2), world);
        let [lists, below] = Layout::vertical([Fill(1), Length(prompt.len() as u16)]).areas(area);
        put_lines(buffer, below.inner(ratatui::layout::Margin::new(1, 0)), &prompt);
        self.places = self.arrange(lists);
        if !self.places.iter().any(|(pane, _)| *pane == self.focus) {
            self.focus = self.places[0].0;
        }
        for (pane, place) in &self.places {
            match self.lists.get_mut(*pane as usize) {
                Some(list) => list.draw(*place, buffer, world, *pane == self.focus),
                None if self.current == Screen::Doctor => self.findings.draw(*place, buffer, world),
                None => self.findings.draw_pane(*place, buffer, world, *pane == self.focus),
            }
        }
    }

    fn hints(&self, world: &World) -> Vec<Hint> {
        if self.focus == PaneId::Findings {
            return self.findings.hints(world);
        }
        let list = self.list();
        if self.filtering {
            let keep = if self.would_scan() { "scan" } else { "keep" };
            return vec![world.typing_hint(Command::Open, keep), world.typing_hint(Command::Back, "clear")];
        }
        let (subject, marked) = (list.subject(world), list.marks.len());
        let (guest, task) = (matches!(subject, Some(Subject::Guest(_))), matches!(subject, Some(Subject::Task(_))));
        let filtered = !list.query.value().is_empty();
        let hints = [
            (subject.is_some(), Command::Open, if task { "log" } else { "details" }.into()),
            (marked == 0 && subject.is_some_and(|row| world.has_fix(&row.target())), Command::Fix, "fix".into()),
            (world.problems_only, Command::ProblemsOnly, "show all".into()),
            (marked > 0, Command::Actions, format!("act on {marked}")),
            (marked == 0 && subject.is_some(), Command::Actions, "actions".into()),
            (filtered, Command::Back, "clear filter".into()),
            (!filtered && marked > 0, Command::Back, "clear marks".into()),
            (true, Command::Filter, "filter".into()),
            (
                marked == 0 && subject.is_some_and(|row| remote::has_console(&row.target(), world)),
                CONSOLE,
                "console".into(),
            ),
            (guest, Command::Why, "why slow".into()),
            (!world.clusters.iter().all(|cluster| cluster.read_only), Command::New, "new".into()),
            (guest, Command::Mark, "mark".into()),
            (world.profiles.len() > 1, Command::Profiles, "profiles".into()),
            (true, Command::Palette, "command".into()),
            (!world.problems_only, Command::ProblemsOnly, "problems only".into()),
            (true, Command::Sort, "sort".into()),
            (self.places.len() > 1, Command::Next, "next pane".into()),
            (true, Command::Quit, "quit".into()),
            (true, Command::Help, "help".into()),
        ];
        world.hints::<String>(hints)
    }

    fn findings(&self, world: &World) -> Vec<Finding> {
        if self.focus == PaneId::Findings {
            self.findings.findings(world)
        } else {
            world.findings_on(&self.targets(world))
        }
    }

    fn targets(&self, world: &World) -> Vec<Target> {
        if self.focus == PaneId::Findings {
            return self.findings.targets(world);
        }
        match self.list() {
            list if list.marks.is_empty() => list.subject(world).map(Subject::target).into_iter().collect(),
            list => list.marks.iter().cloned().map(Target::Guest).collect(),
        }
    }
}
