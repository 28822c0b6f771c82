//! Draws a list. Only the rows in view are touched.

use ratatui::layout::Alignment;

use super::columns::{Candidate, GAP, share_out};
use super::{ColumnHead, List, Rows};
use crate::tui::prelude::*;
use crate::tui::text::findings;

impl<R: Rows + ?Sized> List<R> {
    /// Draws in `area`, within a pane whose edge takes the scroll bar. `why_empty` is said if no filter explains it.
    pub fn draw(
        &mut self,
        pane: &Pane,
        area: Rect,
        buffer: &mut Buffer,
        world: &World,
        why_empty: impl FnOnce() -> String,
    ) {
        let theme = &world.theme;
        // The padding is part of the row: it holds the mark, and the highlight reaches the border.
        let padded = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area }.intersection(pane.area);
        let heading = u16::from(self.has_titles).min(padded.height);
        self.body = Rect { y: padded.y + heading, height: padded.height - heading, ..padded };
        self.titles.clear();
        if self.shown.is_empty() {
            let filtered =
                self.filter.why_no_rows(world).filter(|_| !self.all.is_empty() || self.filter.fault.is_some());
            return draw_notice(buffer, area, &filtered.unwrap_or_else(why_empty), theme);
        }
        let gutter = self.gutter(area);
        let columns = self.place_columns(area);
        for (place, column) in columns.iter().filter(|_| heading > 0) {
            self.titles.push((row(*place, 0), *column));
            self.draw_title(buffer, *place, *column, world);
        }
        let window = self.cursor.window(self.shown.len(), self.body.height.into());
        for (offset, index) in window.clone().enumerate() {
            let line = row(self.body, offset);
            let item = self.shown[index];
            for (place, column) in &columns {
                let mut text = self.rows.cell(*column, item, place.width.into(), world);
                text.alignment = text.alignment.or(self.heads[*column].right.then_some(Alignment::Right));
                put(buffer, Rect { y: line.y, height: 1, ..*place }, text);
            }
            if let Some(severity) = self.rows.severity(item, world) {
                let place = Rect { x: (line.x + gutter).saturating_sub(1), width: 2, ..line }.intersection(line);
                put(buffer, place, findings::mark(severity, theme));
            }
            if self.rows.is_late(item, world) {
                buffer.set_style(line, theme.text.patch(theme.muted));
            }
            if !self.marks.is_empty() && self.rows.target(item, world).is_some_and(|it| self.marks.contains(&it)) {
                put(buffer, line, "*");
                buffer.set_style(line, theme.marked);
            }
            if pane.focused && index == self.cursor.index {
                highlight(buffer, line, theme);
            }
        }
        pane.scrollbar(buffer, &window, self.shown.len());
    }

    /// The room on the left for marks and the doctor's signs.
    fn gutter(&self, area: Rect) -> u16 {
        (u16::from(!self.marks.is_empty()) + u16::from(self.has_signs)).min(area.width)
    }

    fn place_columns(&self, area: Rect) -> Vec<(Rect, usize)> {
        let area = Rect { x: area.x + self.gutter(area), width: area.width - self.gutter(area), ..area };
        let candidate = |(column, head): (usize, &ColumnHead)| Candidate {
            head: ColumnHead { rank: if Some(column) == self.sort { 0 } else { head.rank }, ..*head },
            content: self.widest[column],
            title: if self.has_titles { head.title.len() } else { 0 },
        };
        let candidates: Vec<_> = self.heads.iter().enumerate().map(candidate).collect();
        let mut x = area.x;
        let longest_gauge = if self.has_titles { 13 } else { 25 };
        let widths = share_out(&candidates, area.width.into(), longest_gauge).into_iter().enumerate();
        let place = |(column, width): (usize, usize)| {
            let place = Rect { x, width: width as u16, ..area }.intersection(area);
            x = x.saturating_add((width + GAP) as u16).min(area.right());
            (place, column)
        };
        widths.filter(|(_, width)| *width > 0).map(place).collect()
    }

    /// Whether a cell of this row would be cut short or left out in `area`.
    pub fn cuts(&self, item: R::Index, area: Rect, world: &World) -> bool {
        let columns = self.place_columns(area);
        let room = |column| columns.iter().find(|(_, shown)| *shown == column).map_or(0, |(place, _)| place.width);
        (0..self.heads.len()).any(|column| self.rows.measure(column, item, world) > room(column).into())
    }

    fn draw_title(&self, buffer: &mut Buffer, place: Rect, column: usize, world: &World) {
        let head = self.heads[column];
        let is_sorted = Some(column) == self.sort;
        let style = if is_sorted { world.theme.accent } else { world.theme.muted };
        let start = if head.right { place.width.saturating_sub(head.title.len() as u16) } else { 0 };
        // The arrow stands in the gap, so that sorting moves no column.
        let arrow = if self.descending { "↓" } else { "↑" };
        let title = format!("{}{}", head.title, if is_sorted { arrow } else { "" });
        put(buffer, Rect { x: place.x + start, width: place.width - start + 1, ..place }, Span::styled(title, style));
    }

    /// What follows a list's name: how many rows it has, and how they are filtered and marked.
    pub fn summary(&self, world: &World) -> Vec<Span<'static>> {
        let theme = &world.theme;
        let count = if !self.filter.is_empty() || self.problems_only {
            Some(format!(" {} of {}", self.shown.len(), self.all.len()))
        } else {
            (!self.all.is_empty()).then(|| format!(" {}", self.all.len()))
        };
        let spans = [
            count.map(|count| Span::styled(count, theme.muted)),
            (!self.filter.is_empty()).then(|| Span::styled(format!("  /{}", self.filter.text()), theme.accent)),
            self.problems_only.then(|| Span::styled("  problems only", theme.accent)),
            (!self.marks.is_empty()).then(|| Span::styled(format!("  {} marked", self.marks.len()), theme.marked)),
        ];
        spans.into_iter().flatten().collect()
    }

    /// The hints for acting on the marked rows and for filtering, each with whether it applies.
    pub fn hints(&self, has_actions: bool) -> [(bool, Command, String); 5] {
        let marked = self.marks.len();
        [
            (marked > 0, Command::Actions, format!("act on {marked}")),
            (marked == 0 && has_actions, Command::Actions, "actions".into()),
            (!self.filter.is_empty(), Command::Back, "clear filter".into()),
            (self.filter.is_empty() && marked > 0, Command::Back, "clear marks".into()),
            (true, Command::Filter, "filter".into()),
        ]
    }
}
