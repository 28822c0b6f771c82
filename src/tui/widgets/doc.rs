use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{pad, sign, width, wrap};
use crate::model::{Error, Known};
use crate::tui::appearance::Theme;
use crate::tui::view::Tone;

const LABEL: usize = 12;

/// Lines of text, wrapped to a width as they are added so that nothing is cut off.
pub struct Doc<'a> {
    pub theme: &'a Theme,
    pub width: usize,
    pub lines: Vec<Line<'static>>,
}

impl<'a> Doc<'a> {
    pub fn new(theme: &'a Theme, width: u16) -> Self {
        Self { theme, width: width.into(), lines: Vec::new() }
    }

    pub fn line(&mut self, line: impl Into<Line<'static>>) {
        self.lines.push(line.into());
    }

    /// One blank line, unless there is one already or nothing above it.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.line("");
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.line(Span::styled(title.to_string(), self.theme.title));
    }

    pub fn text(&mut self, text: &str) {
        self.item("", text, Style::new());
    }

    pub fn muted(&mut self, text: &str) {
        self.item("", text, self.theme.muted);
    }

    /// Text that hangs beside a lead, such as a mark or a label.
    pub fn item(&mut self, lead: impl Into<Line<'static>>, text: &str, style: Style) {
        let mut lead: Line = lead.into();
        let indent = lead.width();
        for part in wrap(text, self.width.saturating_sub(indent)) {
            let mut line = std::mem::replace(&mut lead, " ".repeat(indent).into());
            line.push_span(Span::styled(part.to_string(), style));
            self.lines.push(line);
        }
    }

    pub fn signed(&mut self, tone: Tone, text: &str) {
        self.item(sign(tone, self.theme), text, Style::new());
    }

    /// Something that could not be checked.
    pub fn unknown(&mut self, text: &str) {
        self.item(Span::styled("? ", self.theme.warning), text, Style::new());
    }

    pub fn error(&mut self, error: &Error) {
        self.signed(Tone::Bad, &error.to_string());
        self.hint(error.hint.as_deref());
    }

    pub fn hint(&mut self, hint: Option<&str>) {
        hint.into_iter().for_each(|hint| self.item("  ", hint, Style::new()));
    }

    /// Says which key tries again what has just failed.
    pub fn retry(&mut self, key: &str) {
        self.item("  ", &format!("Press {key} to try again."), self.theme.muted);
    }

    fn label(&self, label: &str) -> Span<'static> {
        Span::styled(pad(label, LABEL), self.theme.muted)
    }

    pub fn fact(&mut self, label: &str, value: &str) {
        self.styled_fact(label, value, Style::new());
    }

    pub fn styled_fact(&mut self, label: &str, value: &str, style: Style) {
        self.item(self.label(label), value, style);
    }

    /// A fact with a gauge before its figures, where the share is known.
    pub fn gauged_fact(&mut self, label: &str, share: Option<f64>, figures: &str) {
        let mut lead = Line::from(self.label(label));
        if let Some(known) = share {
            lead.extend(super::gauge(share, 16, self.theme));
            lead.push_span(format!(" {:>4}  ", crate::model::percent(known)));
        }
        self.item(lead, figures, Style::new());
    }

    /// The rows of a list that has some; otherwise it says why there are none.
    pub fn rows_of<'r, T>(&mut self, list: &'r Known<Vec<T>>, none: &str) -> &'r [T] {
        match list {
            Ok(rows) if rows.is_empty() => self.muted(none),
            Ok(_) => {}
            Err(why) => self.signed(Tone::Warning, &format!("Not known: {why}")),
        }
        list.as_deref().unwrap_or_default()
    }

    /// A table. A title that begins with `>` aligns its column right. The last column wraps.
    pub fn grid<const N: usize>(&mut self, titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let mut rows: Vec<_> = rows.into_iter().collect();
        if rows.is_empty() {
            return;
        }
        rows.insert(0, titles.map(|title| title.trim_start_matches('>').to_string()));
        let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| width(&row[at])).max().unwrap_or(0));
        for (index, row) in rows.iter().enumerate() {
            let style = if index == 0 { self.theme.muted } else { Style::new() };
            let cell = |at: usize| match titles[at].starts_with('>') {
                true => format!("{}{}  ", " ".repeat(widths[at] - width(&row[at])), row[at]),
                false => pad(&row[at], widths[at] + 2),
            };
            let lead: String = (0..N - 1).map(cell).collect();
            if width(&lead) + widths[N - 1].min(12) <= self.width {
                self.item(Span::styled(lead, style), &row[N - 1], style);
            } else {
                self.item("", &format!("{lead}{}", row[N - 1]), style);
            }
        }
    }
}
