//! Any listing: as a tab of a row's page, or as a page of its own for a whole source.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::detail::Fetched;
use super::detail_draw::write_state;
use crate::model::listing::{Cell, Listing, Row, Table};
use crate::model::{Offer, SourceId, Target};
use crate::tui::command::{Command, Scope};
use crate::tui::event::{Broadcast, Effect, OwnedSubject};
use crate::tui::state::World;
use crate::tui::view::{Context, Input, Intent, View};
use crate::tui::widgets::{ABSENT, Cursor, Doc, Hint, Pane, highlight, put, put_lines, row, sign};

/// A listing may cost a call to every node, so it is read again seldom unless a plan ends or the user asks.
const REFRESH_SECONDS: u64 = 60;

pub struct ListingView {
    pub listing: &'static Listing,
    source: SourceId,
    /// `None` for the whole source.
    target: Option<Target>,
    table: Fetched<Table>,
    /// The header and the rows, laid out.
    lines: Vec<Line<'static>>,
    cursor: Cursor,
    body: Rect,
}

impl ListingView {
    pub fn new(listing: &'static Listing, source: SourceId, target: Option<Target>) -> Self {
        let (table, cursor) = (Fetched::new(), Cursor::default());
        Self { listing, source, target, table, lines: Vec::new(), cursor, body: Rect::ZERO }
    }

    fn rows(&self) -> &[Row] {
        self.table.value.as_ref().map_or(&[], |table| &table.rows)
    }

    fn selected(&self) -> Option<&Row> {
        self.rows().get(self.cursor.index)
    }

    pub fn fetch(&mut self, forced: bool, cx: &mut Context) {
        let resource = self.target.as_ref().and_then(|target| cx.world.find(target)).and_then(OwnedSubject::of);
        let every = if self.listing.is_live() { 1 } else { REFRESH_SECONDS };
        if resource.is_some() == self.target.is_some() && self.table.ask(every, forced, cx.world.now) {
            cx.effect(Effect::List(self.listing, self.source.clone(), resource));
        }
    }

    fn lay_out(&self, world: &World) -> Vec<Line<'static>> {
        let (theme, columns) = (&world.theme, self.listing.drawn_columns(self.target.is_none()));
        let cell = |row: &Row, place: usize, index: usize| {
            let branch = Span::styled(if place == 0 { row.branch.clone() } else { String::new() }, theme.muted);
            Line::from(match (row.cell(index), row.cell(index).words(|time| world.clock(time))) {
                (_, None) => vec![branch, Span::styled(ABSENT, theme.muted)],
                (Cell::State(_, tone), Some(words)) => vec![branch, sign(*tone, theme), words.into()],
                (_, Some(words)) => vec![branch, words.into()],
            })
        };
        let header = columns.iter().map(|(_, column)| Span::styled(column.title, theme.muted).into()).collect();
        let cells = |row| columns.iter().enumerate().map(|(place, (index, _))| cell(row, place, *index)).collect();
        let grid: Vec<Vec<Line>> = std::iter::once(header).chain(self.rows().iter().map(cells)).collect();
        let shape = |(place, (index, _)): (usize, &(usize, _))| {
            let widest = grid.iter().map(|cells| cells[place].width()).max().unwrap_or(0);
            (widest, self.rows().iter().any(|row| row.cell(*index).is_figure()))
        };
        let shapes: Vec<_> = columns.iter().enumerate().map(shape).collect();
        let line = |cells: Vec<Line<'static>>| {
            let mut line = Line::default();
            let mut owed = 0;
            for (cell, (widest, is_figure)) in cells.into_iter().zip(&shapes) {
                let spare = widest - cell.width();
                line.push_span(" ".repeat(owed + if *is_figure { spare } else { 0 }));
                line.extend(cell.spans);
                owed = 2 + if *is_figure { 0 } else { spare };
            }
            line
        };
        grid.into_iter().map(line).collect()
    }

    /// Draws within a pane, whose edge takes the scroll bar.
    pub fn draw_in(&mut self, pane: &Pane, area: Rect, buffer: &mut Buffer, world: &World) {
        let mut above = Doc::new(&world.theme, area.width);
        write_state(&mut above, &self.table, world);
        self.table.value.iter().flat_map(|table| &table.notes).for_each(|(tone, note)| above.signed(*tone, note));
        above.gap();
        match self.lines.first().filter(|_| !self.rows().is_empty()) {
            Some(header) => {
                above.lines.truncate(usize::from(area.height) / 2);
                above.line(header.clone());
            }
            None if self.table.value.is_some() => above.muted(self.listing.empty),
            None => {}
        }
        // A row that is cut off is given whole below.
        let (lines, mut below) = (self.lines.get(1..).unwrap_or_default(), Doc::new(&world.theme, area.width));
        if let Some(cut) = lines.get(self.cursor.index).filter(|line| line.width() > below.width) {
            below.line("");
            let whole = cut.to_string();
            let cells = whole.split("  ").map(str::trim).filter(|cell| !["", ABSENT].contains(cell));
            below.item("", &cells.collect::<Vec<_>>().join(" · "), Style::new());
            below.lines.truncate(5);
        }
        let [top, body, bottom] =
            Layout::vertical([Length(above.lines.len() as u16), Fill(1), Length(below.lines.len() as u16)]).areas(area);
        put_lines(buffer, top, &above.lines);
        put_lines(buffer, bottom, &below.lines);
        let window = self.cursor.window(lines.len(), body.height.into());
        for (offset, line) in lines[window.clone()].iter().enumerate() {
            put(buffer, row(body, offset), line.clone());
        }
        if window.contains(&self.cursor.index) {
            highlight(buffer, row(body, self.cursor.index - window.start), &world.theme);
        }
        pane.scrollbar(buffer, &window, lines.len());
        self.body = body;
    }

    fn click(&mut self, at: Position) {
        if self.body.contains(at) {
            self.cursor.index = self.cursor.at(at.y - self.body.y).min(self.rows().len().saturating_sub(1));
        }
    }
}

impl View for ListingView {
    fn scope(&self, _: &World) -> Scope {
        Scope::Detail
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back) => cx.close(),
            Input::Command(Command::Open) if !self.offers().is_empty() => {
                cx.intents.push(Intent::Command(Command::Actions))
            }
            Input::Command(Command::Copy) => {
                if let Some(id) = self.selected().map(|row| row.id.to_string()) {
                    cx.copy(&id, id.clone());
                }
            }
            Input::Command(movement) => _ = self.cursor.handle(movement, self.rows().len()),
            Input::Click(at) => self.click(at),
            Input::Key(_) | Input::Paste(_) => {}
        }
    }

    fn shown(&mut self, cx: &mut Context) {
        self.fetch(true, cx);
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        match broadcast {
            Broadcast::Polled => self.fetch(false, cx),
            Broadcast::Outdated => self.fetch(true, cx),
            Broadcast::Listed(id, source, target, result)
                if (*id, source, target) == (self.listing.id, &self.source, &self.target) =>
            {
                let selected = self.selected().map(|row| row.id.clone());
                self.table.take(result.clone(), cx.world.now);
                let index = self.rows().iter().position(|row| Some(&row.id) == selected.as_ref());
                self.cursor.index = index.unwrap_or(self.cursor.index).min(self.rows().len().saturating_sub(1));
                self.lines = self.lay_out(cx.world);
            }
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let pane = Pane { area, theme: &world.theme, focused: true };
        let title = Span::styled(format!("{} of {}", self.listing.title, self.source), world.theme.title);
        let inner = pane.draw(buffer, Line::from(title));
        self.draw_in(&pane, inner, buffer, world);
    }

    fn hints(&self, world: &World) -> Vec<Hint> {
        let hints = [
            (true, Command::Back, "back"),
            (!self.offers().is_empty(), Command::Actions, "actions"),
            (self.selected().is_some(), Command::Copy, "copy"),
            (true, Command::Help, "help"),
        ];
        world.hints(hints)
    }

    fn offers(&self) -> Vec<Offer> {
        self.selected().map(|row| row.offers.clone()).unwrap_or_default()
    }
}
