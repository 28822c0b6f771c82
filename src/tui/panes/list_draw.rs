//! Draws a list. Only the rows in view are touched.

use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Rect};
use ratatui::text::{Line, Span};

use super::columns::{Candidate, ColumnHead, GAP, share_out};
use super::list::List;
use super::table::Cell;
use crate::model::{Subject, brief};
use crate::tui::command::Command;
use crate::tui::doctor;
use crate::tui::state::World;
use crate::tui::widgets::{Pane, draw_notice, highlight, put, row};

impl List {
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World, focused: bool) {
        let theme = &world.theme;
        let pane = Pane { area, theme, focused };
        let inner = pane.draw(buffer, self.title(world));
        // The padding is part of the row: it holds the mark, and the highlight reaches the border.
        let padded = Rect { x: inner.x.saturating_sub(1), width: inner.width + 2, ..inner }.intersection(area);
        let heading = u16::from(self.table.info().headed).min(padded.height);
        self.body = Rect { y: padded.y + heading, height: padded.height - heading, ..padded };
        self.titles.clear();
        if self.shown.is_empty() {
            return draw_notice(buffer, inner, &self.why_empty(world), theme);
        }
        let gutter = (u16::from(!self.marks.is_empty()) + u16::from(self.flagged)).min(inner.width);
        let columns = self.place_columns(Rect { x: inner.x + gutter, width: inner.width - gutter, ..inner });
        for (place, column) in columns.iter().filter(|_| heading > 0) {
            self.titles.push((row(*place, 0), *column));
            self.draw_title(buffer, *place, *column, world);
        }
        let window = self.cursor.window(self.shown.len(), self.body.height.into());
        for (offset, index) in window.clone().enumerate() {
            let (line, Some(item)) = (row(self.body, offset), self.shown[index].row(world)) else { continue };
            for (place, column) in &columns {
                let cell = Cell { width: place.width.into(), cluster: item.cluster, world, theme };
                let mut text = self.table.cell(*column, item, &cell);
                text.alignment = text.alignment.or(self.heads[*column].right.then_some(Alignment::Right));
                put(buffer, Rect { y: line.y, height: 1, ..*place }, text);
            }
            if let Some(severity) = item.cluster.health.mark(self.table.subject(item)) {
                let place = Rect { x: (line.x + gutter).saturating_sub(1), width: 2, ..line }.intersection(line);
                put(buffer, place, doctor::text::mark(severity, theme));
            }
            if item.cluster.lateness(world.now).is_some() {
                buffer.set_style(line, theme.text.patch(theme.muted));
            }
            if gutter > 0 && matches!(self.table.subject(item), Subject::Guest(guest) if self.marks.contains(&guest.id))
            {
                put(buffer, line, "*");
                buffer.set_style(line, theme.marked);
            }
            if focused && index == self.cursor.index {
                highlight(buffer, line, theme);
            }
        }
        pane.scrollbar(buffer, &window, self.shown.len());
    }

    fn place_columns(&self, area: Rect) -> Vec<(Rect, usize)> {
        let candidate = |(column, head): (usize, &ColumnHead)| Candidate {
            head: ColumnHead { rank: if column == self.sort { 0 } else { head.rank }, ..*head },
            content: self.contents[column],
            title: if self.table.info().headed { head.title.len() } else { 0 },
        };
        let candidates: Vec<_> = self.heads.iter().enumerate().map(candidate).collect();
        let mut x = area.x;
        let longest_gauge = if self.table.info().headed { 13 } else { 25 };
        let widths = share_out(&candidates, area.width.into(), longest_gauge).into_iter().enumerate();
        let place = |(column, width): (usize, usize)| {
            let place = Rect { x, width: width as u16, ..area }.intersection(area);
            x = x.saturating_add((width + GAP) as u16).min(area.right());
            (place, column)
        };
        widths.filter(|(_, width)| *width > 0).map(place).collect()
    }

    fn draw_title(&self, buffer: &mut Buffer, place: Rect, column: usize, world: &World) {
        let (head, sorted) = (self.heads[column], column == self.sort);
        let style = if sorted { world.theme.accent } else { world.theme.muted };
        let start = if head.right { place.width.saturating_sub(head.title.len() as u16) } else { 0 };
        // The arrow stands in the gap, so that sorting moves no column.
        let arrow = if self.descending { "↓" } else { "↑" };
        let title = format!("{}{}", head.title, if sorted { arrow } else { "" });
        put(buffer, Rect { x: place.x + start, width: place.width - start + 1, ..place }, Span::styled(title, style));
    }

    fn title(&self, world: &World) -> Line<'static> {
        let theme = &world.theme;
        let mut title = Line::from(Span::styled(self.table.info().title, theme.title));
        if !self.query.value().is_empty() {
            title.push_span(Span::styled(format!(" {} of {}", self.shown.len(), self.all.len()), theme.muted));
            title.push_span(Span::styled(format!("  /{}", self.query.value()), theme.accent));
        } else if world.problems_only {
            title.push_span(Span::styled(format!(" {} of {}", self.shown.len(), self.all.len()), theme.muted));
        } else if !self.all.is_empty() {
            title.push_span(Span::styled(format!(" {}", self.all.len()), theme.muted));
        }
        if world.problems_only {
            title.push_span(Span::styled("  problems only", theme.accent));
        }
        if !self.marks.is_empty() {
            title.push_span(Span::styled(format!("  {} marked", self.marks.len()), theme.marked));
        }
        if let Some(age) = world.clusters.iter().filter_map(|cluster| cluster.lateness(world.now)).max() {
            let some = if world.clusters.len() > 1 { "some " } else { "" };
            title.push_span(Span::styled(format!("  {some}{} old", brief(age)), theme.warning));
        }
        title
    }

    fn why_empty(&self, world: &World) -> String {
        let inventory = world.clusters.iter().find_map(|cluster| cluster.inventory.as_deref());
        match inventory {
            _ if self.query_fault.is_some() => {
                format!("The filter is not valid. Press {} to clear it.", world.key(Command::Back))
            }
            _ if !self.all.is_empty() && self.query.value().is_empty() => {
                let why = doctor::unscanned(world).unwrap_or("No problem was found here.".into());
                format!("{why} Press {} to show all.", world.key(Command::ProblemsOnly))
            }
            _ if !self.all.is_empty() => {
                format!("Nothing matches the filter. Press {} to clear it.", world.key(Command::Back))
            }
            Some(inventory) => (self.table.info().when_empty)(inventory),
            None if world.clusters.iter().any(|cluster| cluster.fault.is_none()) => "Connecting…".into(),
            None => format!("Not connected; {} tries now.", world.key(Command::Refresh)),
        }
    }
}
