//! A choice among commands.

use super::actions;
use crate::tui::prelude::*;

pub struct MenuItem {
    pub command: Command,
    pub label: String,
    note: String,
    /// Why it is dimmed.
    pub unavailable: Option<String>,
    leads: LeadsTo,
}

enum LeadsTo {
    Command,
    Suggestion(Box<Suggestion>),
    Group(Vec<MenuItem>),
}

impl MenuItem {
    pub fn new(command: Command, label: impl Into<String>, note: impl Into<String>) -> Self {
        Self { command, label: label.into(), note: note.into(), unavailable: None, leads: LeadsTo::Command }
    }

    pub fn suggestion(suggestion: Suggestion) -> Self {
        let item = Self::new(Command::Open, &suggestion.label, "");
        Self { leads: LeadsTo::Suggestion(suggestion.into()), ..item }
    }

    /// One row that opens its members. It names those that can be chosen.
    pub fn group(title: String, members: Vec<Self>) -> Self {
        let open: Vec<_> = members.iter().filter(|item| item.unavailable.is_none()).map(|item| &item.label).collect();
        let item = Self::new(Command::Open, format!("{title} ›"), crate::model::listed(&open));
        let shared = members.iter().map(|item| &item.unavailable).reduce(|a, b| if a == b { a } else { &None });
        let unavailable = open.is_empty().then(|| shared.cloned().flatten().unwrap_or("none applies now".into()));
        Self { unavailable, leads: LeadsTo::Group(members), ..item }
    }

    /// Itself or the member that this command's key stands for.
    fn bound_to(&self, command: Command) -> Option<&Self> {
        match &self.leads {
            LeadsTo::Group(members) => members.iter().find(|item| item.command == command),
            _ => Some(self).filter(|item| item.command == command),
        }
    }

    pub fn unless(self, unavailable: Option<String>) -> Self {
        Self { unavailable, ..self }
    }

    /// The key that does the same outside the menu. What is merely opened has none.
    fn key(&self, world: &World) -> Option<String> {
        world.keymap.label(self.command).filter(|_| self.command != Command::Open)
    }

    fn note(&self) -> &str {
        self.unavailable.as_ref().unwrap_or(&self.note)
    }

    /// Its key, label and note, in columns of the given widths.
    pub fn line(&self, (key_width, label_width): (usize, usize), world: &World) -> Line<'static> {
        let (theme, dimmed) = (&world.theme, self.unavailable.is_some());
        let key = self.key(world).unwrap_or_default();
        Line::from(vec![
            Span::styled(pad(&key, key_width), if dimmed { theme.muted } else { theme.key }),
            Span::styled(pad(&self.label, label_width), if dimmed { theme.muted } else { Style::new() }),
            Span::styled(format!("{}{}", if dimmed { "✗ " } else { "" }, self.note()), theme.muted),
        ])
    }

    pub fn widths<'a>(items: impl Iterator<Item = &'a Self> + Clone, world: &World) -> (usize, usize) {
        let keys = items.clone().filter_map(|item| item.key(world)).map(|key| width(&key) + 2);
        (keys.max().unwrap_or(0), items.map(|item| width(&item.label) + 2).max().unwrap_or(0))
    }

    /// Closes the dialog and gives the command for these rows, unless it is dimmed.
    pub fn choose(&self, targets: &[Target], cx: &mut Context) {
        match (&self.unavailable, &self.leads) {
            (Some(why), _) => cx.say(Tone::Warning, format!("{}: {why}", self.label)),
            (None, LeadsTo::Suggestion(suggestion)) => {
                cx.close();
                actions::take_suggestion(suggestion, cx);
            }
            (None, _) => cx.intents.extend([Intent::Close, Intent::Chosen(self.command, targets.to_vec())]),
        }
    }
}

#[derive(Default)]
pub struct Menu {
    title: String,
    items: Vec<MenuItem>,
    /// The rows that its commands are for.
    targets: Vec<Target>,
    /// The group that is open, by its row.
    opened: Option<usize>,
    cursor: Cursor,
    frame: Rect,
    body: Rect,
}

impl Menu {
    pub fn new(title: impl Into<String>, items: Vec<MenuItem>) -> Self {
        let cursor = Cursor::on(items.iter().position(|item| item.unavailable.is_none()).unwrap_or(0));
        Self { title: title.into(), items, cursor, ..Self::default() }
    }

    pub fn of(self, targets: &[Target]) -> Self {
        Self { targets: targets.to_vec(), ..self }
    }

    pub fn starting_at(mut self, command: Command) -> Self {
        self.cursor.index = self.items.iter().position(|item| item.command == command).unwrap_or(0);
        self
    }

    fn shown_items(&self) -> &[MenuItem] {
        match self.opened.map(|at| &self.items[at].leads) {
            Some(LeadsTo::Group(members)) => members,
            _ => &self.items,
        }
    }

    fn choose(&mut self, cx: &mut Context) {
        match self.shown_items().get(self.cursor.index) {
            // A dimmed group opens too, to give each member's reason.
            Some(MenuItem { leads: LeadsTo::Group(_), .. }) => {
                self.opened = Some(std::mem::take(&mut self.cursor).index)
            }
            Some(item) => item.choose(&self.targets, cx),
            None => {}
        }
    }

    fn click(&mut self, at: Position, cx: &mut Context) {
        if self.body.contains(at) {
            self.cursor.index = self.cursor.at(at.y - self.body.y);
            self.choose(cx);
        } else if !self.frame.contains(at) {
            cx.close();
        }
    }
}

impl View for Menu {
    fn scope(&self, _: &World) -> Scope {
        Scope::Menu
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back) => match self.opened.take() {
                Some(at) => self.cursor.index = at,
                None => cx.close(),
            },
            Input::Command(Command::Open) => self.choose(cx),
            Input::Command(command) => match self.items.iter().find_map(|item| item.bound_to(command)) {
                Some(item) => item.choose(&self.targets, cx),
                None => _ = self.cursor.handle(command, self.shown_items().len()),
            },
            Input::Click(at) => self.click(at, cx),
            Input::Key(_) | Input::Paste(_) => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let (items, leave) = (self.shown_items(), if self.opened.is_some() { "back" } else { "close" });
        let group = self.opened.map(|at| format!(": {}", self.items[at].label.trim_end_matches(" ›")));
        let title = format!("{}{}", self.title, group.unwrap_or_default());
        let widths = MenuItem::widths(items.iter(), world);
        let lines: Vec<_> = items.iter().map(|item| item.line(widths, world)).collect();
        let widest = lines.iter().map(Line::width).max().unwrap_or(0).max(width(&title));
        let dialog = Dialog::new(area, widest.clamp(30, 106) as u16 + 4, &world.theme);
        // A note that is cut off in its row is given whole below.
        let mut footer = dialog.doc();
        if lines.get(self.cursor.index).is_some_and(|line| line.width() > footer.width) {
            footer.text(items[self.cursor.index].note());
            footer.gap();
        }
        footer.lines.extend(dialog.hints(&[world.hint(Command::Open, "choose"), world.hint(Command::Back, leave)]));
        let (pane, body) = dialog.frame(buffer, &title, lines.len(), &footer.lines);
        let more = pane.draw_choices(buffer, body, &lines, &mut self.cursor);
        pane.note_more(buffer, more);
        (self.frame, self.body) = (pane.area, body);
    }
}
