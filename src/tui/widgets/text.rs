use std::fmt::Display;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::tui::look::Theme;
use crate::tui::view::Tone;

/// Stands for what is unknown or absent, which is never drawn as zero.
pub const ABSENT: &str = "–";

pub fn or_absent(value: Option<impl Display>) -> String {
    value.map_or(ABSENT.into(), |value| value.to_string())
}

pub fn width(text: &str) -> usize {
    text.width()
}

pub fn pad(text: &str, to: usize) -> String {
    format!("{text}{}", " ".repeat(to.saturating_sub(width(text))))
}

/// The mark of a tone, so that colour is never the only sign.
pub fn sign(tone: Tone, theme: &Theme) -> Span<'static> {
    match tone {
        Tone::Good => Span::styled("✓ ", theme.good),
        Tone::Warning => Span::styled("! ", theme.warning),
        Tone::Bad => Span::styled("✗ ", theme.bad),
    }
}

/// The longest start of `text` that fits in `room` columns.
fn head(text: &str, room: usize) -> &str {
    let mut used = 0;
    let over = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += width(grapheme);
        used > room
    });
    over.map_or(text, |(end, _)| &text[..end])
}

/// Cuts a line to `room` columns, and shows that it did.
pub fn fit(mut line: Line<'_>, room: usize) -> Line<'_> {
    if line.width() <= room {
        return line;
    }
    let mut left = room.saturating_sub(1);
    for span in std::mem::take(&mut line.spans) {
        if span.width() > left {
            line.push_span(Span::styled(format!("{}…", head(&span.content, left)), span.style));
            break;
        }
        left -= span.width();
        line.push_span(span);
    }
    line
}

/// Breaks text at spaces where it can, and keeps its own line breaks and indentation.
pub fn wrap(text: &str, room: usize) -> Vec<&str> {
    let mut rows = Vec::new();
    for mut rest in text.trim_end().split('\n') {
        loop {
            let fits = head(rest, room);
            if fits.len() == rest.len() {
                rows.push(rest);
                break;
            }
            let at_space = fits.rfind(' ').filter(|end| !fits[..*end].trim().is_empty());
            let end = match at_space {
                _ if fits.is_empty() => rest.graphemes(true).next().map_or(rest.len(), str::len),
                Some(end) if !rest[fits.len()..].starts_with(' ') => end,
                _ => fits.len(),
            };
            rows.push(&rest[..end]);
            rest = rest[end..].trim_start_matches(' ');
            if rest.is_empty() {
                break;
            }
        }
    }
    rows
}

/// One row of an area; empty where the area has no such row.
pub fn row(area: Rect, index: usize) -> Rect {
    match u16::try_from(index) {
        Ok(index) if index < area.height => Rect { y: area.y + index, height: 1, ..area },
        _ => Rect { height: 0, ..area },
    }
}

/// Draws a line on the first row of an area.
pub fn put<'a>(buffer: &mut Buffer, area: Rect, line: impl Into<Line<'a>>) {
    fit(line.into(), area.width.into()).render(row(area, 0), buffer);
}

pub fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[Line<'_>]) {
    for (index, line) in lines.iter().take(area.height.into()).enumerate() {
        put(buffer, row(area, index), line.clone());
    }
}

/// Shows a row as the selected one. Dim text would be lost on its background.
pub fn highlight(buffer: &mut Buffer, area: Rect, theme: &Theme) {
    buffer.set_style(area, Style::new().remove_modifier(Modifier::DIM).patch(theme.selected));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_prefers_spaces_and_loses_nothing() {
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap("a\n  indented", 20), ["a", "  indented"]);
        assert_eq!(wrap("abcdefgh", 3), ["abc", "def", "gh"]);
        assert_eq!(wrap("日本語", 3), ["日", "本", "語"]);
        assert_eq!(wrap("日本", 0), ["日", "本"]);
    }

    #[test]
    fn a_cut_is_shown_and_measured_in_columns() {
        assert_eq!(fit("日本語です".into(), 6).to_string(), "日本…");
        assert_eq!(fit("exact".into(), 5).to_string(), "exact");
    }
}
