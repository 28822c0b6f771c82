use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{Cursor, Doc, Hint, Scroll, TextField, fit, highlight, hint_lines, put, put_lines, row, wrap};
use crate::tui::appearance::Theme;

/// A titled box.
pub struct Pane<'a> {
    pub area: Rect,
    pub theme: &'a Theme,
    pub focused: bool,
}

impl Pane<'_> {
    /// Draws the box, and returns the room inside its border and padding.
    pub fn draw(&self, buffer: &mut Buffer, title: Line<'_>) -> Rect {
        let style = if self.focused { self.theme.focus } else { self.theme.border };
        Block::bordered().border_type(BorderType::Rounded).border_style(style).render(self.area, buffer);
        self.caption(buffer, 0, title, false);
        self.area.inner(Margin::new(2, 1))
    }

    /// Writes on the right of the bottom border.
    pub fn footnote(&self, buffer: &mut Buffer, note: String) {
        self.caption(buffer, self.area.height.saturating_sub(1), Span::styled(note, self.theme.muted).into(), true);
    }

    /// Writes on the left of the bottom border.
    pub fn underline(&self, buffer: &mut Buffer, text: Line<'_>) {
        self.caption(buffer, self.area.height.saturating_sub(1), text, false);
    }

    fn caption(&self, buffer: &mut Buffer, at: u16, text: Line<'_>, right: bool) {
        let border = row(self.area, at.into()).inner(Margin::new(1, 0));
        if text.width() == 0 || border.width < 4 {
            return;
        }
        let text = fit(text, usize::from(border.width) - 2);
        let width = (text.width() as u16 + 2).min(border.width);
        let place = Rect { x: if right { border.right() - width } else { border.x }, width, ..border };
        clear(buffer, place, self.theme);
        put(buffer, place.inner(Margin::new(1, 0)), text);
    }

    /// Draws the part of `lines` that `scroll` has in view, and returns how many more are below it.
    pub fn draw_text(&self, buffer: &mut Buffer, area: Rect, lines: &[Line<'_>], scroll: &mut Scroll) -> usize {
        let window = scroll.window(lines.len(), area.height.into());
        put_lines(buffer, area, &lines[window.clone()]);
        self.scrollbar(buffer, &window, lines.len());
        lines.len() - window.end
    }

    /// Like `draw_text`, with the cursor's line highlighted.
    pub fn draw_choices(&self, buffer: &mut Buffer, area: Rect, lines: &[Line<'_>], cursor: &mut Cursor) -> usize {
        let window = cursor.window(lines.len(), area.height.into());
        put_lines(buffer, area, &lines[window.clone()]);
        highlight(buffer, row(area, cursor.index - window.start), self.theme);
        self.scrollbar(buffer, &window, lines.len());
        lines.len() - window.end
    }

    /// Says on the bottom border how many lines are out of view below.
    pub fn note_more(&self, buffer: &mut Buffer, more: usize) {
        if more > 0 {
            self.footnote(buffer, format!("↓ {more} more"));
        }
    }

    /// Marks on the right border which part of `len` rows is in view, unless all are.
    pub fn scrollbar(&self, buffer: &mut Buffer, window: &Range<usize>, len: usize) {
        let track = self.area.inner(Margin::new(0, 1));
        if window.len() >= len || track.is_empty() {
            return;
        }
        let height = usize::from(track.height);
        let thumb = (height * window.len() / len).max(1);
        let start = (height - thumb) * window.start / (len - window.len());
        for index in start..start + thumb {
            put(buffer, row(Rect { x: track.right() - 1, width: 1, ..track }, index), "┃");
        }
    }
}

fn clear(buffer: &mut Buffer, area: Rect, theme: &Theme) {
    Clear.render(area, buffer);
    buffer.set_style(area, theme.text);
}

/// Says, in the middle of an area, why it is empty.
pub fn draw_notice(buffer: &mut Buffer, area: Rect, text: &str, theme: &Theme) {
    let rows = wrap(text, usize::from(area.width).min(72));
    let top = usize::from(area.height).saturating_sub(rows.len()) / 2;
    for (index, text) in rows.into_iter().enumerate() {
        put(buffer, row(area, top + index), Line::from(Span::styled(text, theme.muted)).centered());
    }
}

/// A box over the screen, as tall as its text, with its keys at the bottom.
pub struct Dialog<'a> {
    screen: Rect,
    width: u16,
    theme: &'a Theme,
}

impl<'a> Dialog<'a> {
    /// Two borders, and the gap above the footer.
    const OWN_ROWS: usize = 3;

    pub fn new(screen: Rect, widest: u16, theme: &'a Theme) -> Self {
        // A sliver of the screen beside it would only be clutter.
        let width = if screen.width < widest + 8 { screen.width.saturating_sub(2) } else { widest };
        Self { screen, width, theme }
    }

    pub fn text_width(&self) -> u16 {
        self.width.saturating_sub(4)
    }

    /// An empty text that wraps to its width.
    pub fn doc(&self) -> Doc<'a> {
        Doc::new(self.theme, self.text_width())
    }

    /// The lines are those of its text and of its footer.
    pub fn has_room_for(&self, lines: usize) -> bool {
        lines + Self::OWN_ROWS <= self.screen.height.into()
    }

    /// Draws the box for `len` lines above `footer`, and returns it with the room for those lines.
    pub fn frame(&self, buffer: &mut Buffer, title: &str, len: usize, footer: &[Line<'_>]) -> (Pane<'a>, Rect) {
        let height = (len + footer.len() + Self::OWN_ROWS).min(self.screen.height.into()) as u16;
        // The top stays put while the text grows, until the room runs out.
        let y = self.screen.y + (self.screen.height / 6).min(self.screen.height - height);
        let area = Rect { x: self.screen.x + (self.screen.width - self.width) / 2, y, width: self.width, height };
        let margin = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area };
        clear(buffer, margin.intersection(self.screen), self.theme);
        let pane = Pane { area, theme: self.theme, focused: true };
        let inner = pane.draw(buffer, Span::styled(title, self.theme.title).into());
        let footer_height = (footer.len() as u16).min(inner.height);
        put_lines(buffer, Rect { y: inner.bottom() - footer_height, height: footer_height, ..inner }, footer);
        (pane, Rect { height: inner.height.saturating_sub(footer_height + 1), ..inner })
    }

    pub fn hints(&self, hints: &[Hint]) -> Vec<Line<'static>> {
        hint_lines(hints, self.text_width().into(), self.theme)
    }

    /// The footer of a dialog that asks for one line of text.
    pub fn prompt(&self, field: &TextField, hints: &[Hint]) -> Vec<Line<'static>> {
        let line = field.line("› ", self.text_width().into(), self.theme);
        [line, Line::default()].into_iter().chain(self.hints(hints)).collect()
    }

    /// Draws text that scrolls when it is too long.
    pub fn draw(&self, buffer: &mut Buffer, title: &str, text: &[Line<'_>], footer: &[Line<'_>], scroll: &mut Scroll) {
        let (pane, body) = self.frame(buffer, title, text.len(), footer);
        let more = pane.draw_text(buffer, body, text, scroll);
        pane.note_more(buffer, more);
    }
}
