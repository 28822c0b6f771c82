//! The list of findings. The Doctor screen shows all of it, and the overview its errors and warnings.

use crossterm::event::KeyEvent;

use crate::model::FindingId;
use crate::tui::appearance::Key;
use crate::tui::pages;
use crate::tui::prelude::*;
use crate::tui::table::{FilterBox, WordFilter};
use crate::tui::text::scan;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FindingRow {
    /// A place on a source's board, until that changes.
    Finding {
        cluster: usize,
        index: usize,
    },
    NotChecked,
}

impl FindingRow {
    pub fn finding(self, world: &World) -> Option<&Finding> {
        let Self::Finding { cluster, index } = self else { return None };
        world.clusters.get(cluster)?.health.board.findings().get(index)
    }

    fn id(self, world: &World) -> Option<FindingId> {
        self.finding(world).map(Finding::id)
    }
}

#[derive(Default)]
pub struct Findings {
    /// Whether it is the Doctor screen, rather than a pane of the overview.
    pub(super) whole: bool,
    pub(super) rows: Vec<FindingRow>,
    pub(super) cursor: Cursor,
    /// Follows its finding through scans. `None` until the user moves, so the list stays at its top.
    /// The row of what was not checked has no id.
    selected: Option<Option<FindingId>>,
    pub(super) filter: FilterBox,
    /// Whether the keys scroll the selected finding's text, rather than the list.
    pub(super) reading: bool,
    pub(super) scroll: Scroll,
    /// Where the rows were last drawn.
    pub(super) body: Rect,
}

/// The capitals that the keymap leaves free, one for each row from the top.
pub fn jump_keys(world: &World) -> impl Iterator<Item = char> {
    let is_free = |key: Key| world.keymap.lookup(Scope::List, &[key]) == Lookup::Unbound;
    ('A'..='Z').filter(move |letter| is_free(KeyEvent::from(KeyCode::Char(*letter)).into()))
}

impl Findings {
    /// A filter would hide problems from the overview, so it ends with the Doctor screen.
    pub fn show(&mut self, whole: bool, world: &World) {
        if std::mem::replace(&mut self.whole, whole) != whole {
            self.reading = false;
            self.clear_filter(world);
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    fn reload(&mut self, world: &World) {
        let filter = WordFilter::parse(self.filter.text(), Some(RowKind::Findings));
        self.filter.fault = filter.as_ref().err().cloned();
        let mut matcher = filter.as_ref().ok().map(WordFilter::matcher);
        let mut matches = |finding: &Finding, inventory: Option<&Inventory>| {
            let text =
                format!("{} {} {} {}", finding.subject(), finding.severity.word(), finding.rule, finding.summary);
            matcher.as_mut().is_some_and(|test| test(&text, inventory.and_then(|it| finding.concern.find_in(it))))
        };
        let mut ranked = Vec::new();
        for (at, cluster) in world.clusters.iter().enumerate() {
            for (index, finding) in cluster.health.board.findings().iter().enumerate() {
                let wanted = finding.severity.is_problem() || self.whole && !world.problems_only;
                if wanted && (self.filter.is_empty() || matches(finding, cluster.inventory.as_deref())) {
                    ranked.push((finding.severity, FindingRow::Finding { cluster: at, index }));
                }
            }
        }
        ranked.sort_by_key(|(severity, _)| *severity);
        self.rows = ranked.into_iter().map(|(_, row)| row).collect();
        if self.whole && self.filter.is_empty() && scan::not_checked(world).next().is_some() {
            self.rows.push(FindingRow::NotChecked);
        }
        let followed = self.selected.as_ref().and_then(|id| self.rows.iter().position(|row| row.id(world) == *id));
        self.cursor.index = followed.unwrap_or(self.cursor.index).min(self.rows.len().saturating_sub(1));
    }

    pub(super) fn row(&self) -> Option<FindingRow> {
        self.rows.get(self.cursor.index).copied()
    }

    fn finding<'a>(&self, world: &'a World) -> Option<&'a Finding> {
        self.row()?.finding(world)
    }

    fn target(&self, world: &World) -> Option<Target> {
        let finding = self.finding(world)?;
        Some(finding.concern.find_in(world.cluster(&finding.source)?.inventory.as_deref()?)?.target())
    }

    fn select(&mut self, index: usize, world: &World) {
        (self.cursor.index, self.scroll.top) = (index, 0);
        self.selected = self.row().map(|row| row.id(world));
    }

    fn step(&mut self, movement: Command, world: &World) {
        if self.cursor.handle(movement, self.rows.len()) {
            self.select(self.cursor.index, world);
        }
    }

    /// Shows the finding that has this key beside it.
    pub fn jump(&mut self, key: KeyEvent, cx: &mut Context) {
        let index =
            jump_keys(cx.world).position(|letter| Key::from(key).is_text() && key.code == KeyCode::Char(letter));
        if let Some(index) = index.filter(|index| *index < self.rows.len()) {
            self.select(index, cx.world);
            self.reading = false;
            cx.intents.push(Intent::Command(Command::Show(Screen::Doctor)));
        }
    }

    /// Selects the row at a place on the screen, and says whether it was selected already.
    pub fn click(&mut self, at: Position, world: &World) -> bool {
        let (index, before) = (self.cursor.at(at.y.saturating_sub(self.body.y)), self.cursor.index);
        self.reading = self.whole && !self.body.contains(at);
        let hit = self.body.contains(at) && index < self.rows.len();
        if hit {
            self.select(index, world);
        }
        hit && index == before
    }

    fn clear_filter(&mut self, world: &World) {
        self.filter = FilterBox::default();
        self.reload(world);
    }

    fn type_filter(&mut self, input: Input, world: &World) {
        let has_changed = self.filter.input(&input);
        if has_changed {
            self.reload(world);
        }
        match input {
            Input::Command(movement) => self.step(movement, world),
            _ if has_changed => self.select(0, world),
            _ => {}
        }
    }

    fn handle(&mut self, command: Command, cx: &mut Context) {
        match command {
            Command::Open | Command::Filter if !self.whole => {
                self.select(self.cursor.index, cx.world);
                cx.intents.push(Intent::Command(Command::Show(Screen::Doctor)));
                cx.intents.extend((command == Command::Filter).then_some(Intent::Command(command)));
            }
            Command::Open => cx.intents.extend(self.target(cx.world).and_then(|it| pages::open(&it, cx.world))),
            Command::Filter => (self.filter.is_open, self.reading) = (true, false),
            Command::Back if self.reading => self.reading = false,
            Command::Back => self.clear_filter(cx.world),
            Command::Next | Command::Previous => self.reading = !self.reading && self.row().is_some(),
            Command::Copy => {
                let commands = self.finding(cx.world).into_iter().flat_map(|finding| &finding.by_hand);
                match commands.map(ToString::to_string).collect::<Vec<_>>() {
                    commands if commands.is_empty() => cx.say(Tone::Warning, "There are no commands to copy."),
                    commands => cx.copy(&counted(commands.len(), "command"), commands.join("\n")),
                }
            }
            Command::Sort | Command::Reverse => cx.say(Tone::Warning, "Findings are always sorted by severity."),
            Command::Mark | Command::MarkAll => cx.say(Tone::Warning, "Only guests and volumes can be marked."),
            movement if self.reading => _ = self.scroll.handle(movement),
            movement => self.step(movement, cx.world),
        }
    }
}

impl View for Findings {
    fn scope(&self, _: &World) -> Scope {
        if self.filter.is_open { Scope::Typing } else { Scope::List }
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            input if self.filter.is_open => self.type_filter(input, cx.world),
            Input::Command(command) => self.handle(command, cx),
            Input::Key(key) => self.jump(key, cx),
            Input::Paste(_) | Input::Click(_) => {}
        }
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        if matches!(broadcast, Broadcast::FindingsChanged) {
            self.reload(cx.world);
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        self.draw_screen(area, buffer, world);
    }

    fn hints(&self, world: &World) -> Vec<Hint> {
        if self.filter.is_open {
            return FilterBox::hints("keep", world);
        }
        let finding = self.finding(world);
        let hints = [
            (finding.is_some_and(|finding| !finding.fixes.is_empty()), Command::Fix, "fix"),
            (!self.whole && finding.is_some(), Command::Open, "read"),
            (world.problems_only, Command::ProblemsOnly, "show all"),
            (!self.filter.is_empty(), Command::Back, "clear filter"),
            (finding.is_some_and(|finding| !finding.by_hand.is_empty()), Command::Copy, "copy commands"),
            (true, Command::Scan, if scan::is_scanning(world) { "cancel scan" } else { "scan" }),
            (self.whole, Command::Filter, "filter"),
            (self.whole && self.target(world).is_some(), Command::Open, "details"),
            (true, Command::Next, "next pane"),
            (true, Command::Help, "help"),
        ];
        world.hints(hints)
    }

    fn targets(&self, world: &World) -> Vec<Target> {
        Vec::from_iter(self.target(world))
    }

    fn findings(&self, world: &World) -> Vec<Finding> {
        self.finding(world).cloned().into_iter().collect()
    }
}
