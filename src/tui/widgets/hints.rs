use ratatui::text::{Line, Span};

use super::width;
use crate::tui::appearance::Theme;

const GAP: &str = "   ";

/// A key and what it does.
pub struct Hint {
    key: String,
    label: String,
}

impl Hint {
    pub fn new(key: impl Into<String>, label: impl Into<String>) -> Self {
        Self { key: key.into(), label: label.into() }
    }

    fn width(&self) -> usize {
        width(&self.key) + 1 + width(&self.label) + GAP.len()
    }

    fn add_to(&self, line: &mut Line<'static>, theme: &Theme) {
        if !line.spans.is_empty() {
            line.push_span(GAP);
        }
        line.push_span(Span::styled(self.key.clone(), theme.key));
        line.push_span(format!(" {}", self.label));
    }
}

/// As many hints as fit on one line. The last is always kept, since it leads to the others.
pub fn hint_line(hints: &[Hint], room: usize, theme: &Theme) -> Line<'static> {
    let mut hints: Vec<_> = hints.iter().filter(|hint| !hint.key.is_empty()).collect();
    while hints.len() > 1 && hints.iter().map(|hint| hint.width()).sum::<usize>() > room + GAP.len() {
        hints.remove(hints.len() - 2);
    }
    let mut line = Line::default();
    hints.iter().for_each(|hint| hint.add_to(&mut line, theme));
    line
}

/// Every hint, on as many lines as it takes.
pub fn hint_lines(hints: &[Hint], room: usize, theme: &Theme) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for hint in hints.iter().filter(|hint| !hint.key.is_empty()) {
        if lines.last().is_none_or(|line| line.width() + hint.width() > room) {
            lines.push(Line::default());
        }
        lines.last_mut().into_iter().for_each(|line| hint.add_to(line, theme));
    }
    lines
}
