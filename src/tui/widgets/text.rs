use std::borrow::Cow;
use std::fmt::Display;

use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::tui::appearance::Theme;
use crate::tui::view::Tone;

/// Stands for what is unknown or absent, which is never drawn as zero.
pub const ABSENT: &str = "–";

pub fn or_absent(value: Option<impl Display>) -> String {
    value.map_or(ABSENT.into(), |value| value.to_string())
}

pub fn width(text: &str) -> usize {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) { text.len() } else { text.width() }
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
pub fn wrap(text: &str, room: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(text.trim_end(), textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation))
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
    let (line, area) = (line.into(), row(area, 0));
    if !put_simple(buffer, area, &line) {
        fit(line, area.width.into()).render(area, buffer);
    }
}

/// Takes one cell whatever stands beside it: ASCII, and the lines, blocks and shapes that we draw with.
fn is_simple(c: char) -> bool {
    matches!(c, ' '..='~' | '·' | '–' | '─'..='◻')
}

/// Most of a frame is such text, and drawing it without looking for graphemes halves the time from key to frame.
fn put_simple(buffer: &mut Buffer, area: Rect, line: &Line<'_>) -> bool {
    let mut chars = line.spans.iter().flat_map(|span| span.content.chars());
    let cells = chars.try_fold(0_u16, |cells, c| cells.checked_add(1).filter(|_| is_simple(c)));
    let Some(spare) = cells.filter(|cells| *cells > 0).and_then(|cells| area.width.checked_sub(cells)) else {
        return false;
    };
    if area.is_empty() || area.intersection(buffer.area) != area {
        return false;
    }
    let mut x = area.x
        + match line.alignment {
            Some(Alignment::Right) => spare,
            Some(Alignment::Center) => spare / 2,
            _ => 0,
        };
    if line.style != Style::new() {
        buffer.set_style(area, line.style);
    }
    for span in &line.spans {
        for c in span.content.chars() {
            buffer[(x, area.y)].set_char(c).set_style(span.style);
            x += 1;
        }
    }
    true
}

pub fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[Line<'_>]) {
    for (index, line) in lines.iter().take(area.height.into()).enumerate() {
        put(buffer, row(area, index), line.clone());
    }
}

/// Draws labels side by side, and returns where each is, for the mouse.
pub fn put_tabs<T>(buffer: &mut Buffer, area: Rect, gap: u16, tabs: Vec<(T, Line<'_>)>) -> Vec<(Rect, T)> {
    let (mut x, mut places) = (area.x, Vec::new());
    for (tab, label) in tabs {
        let place = Rect { x, width: label.width() as u16, ..area }.intersection(area);
        x = (place.right() + gap).min(area.right());
        put(buffer, place, label);
        places.push((place, tab));
    }
    places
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
    fn simple_text_is_drawn_as_ratatui_would_draw_it() {
        assert!((' '..='\u{3000}').filter(|c| is_simple(*c)).all(|c| c.to_string().width() == 1));
        for alignment in [Alignment::Left, Alignment::Center, Alignment::Right] {
            let line = Line::from(vec![Span::styled("● up", Style::new().green()), " ■■· –".into()]);
            let (line, area) = (line.style(Style::new().bold()).alignment(alignment), Rect::new(2, 1, 15, 1));
            let [mut ours, mut theirs] = [(); 2].map(|()| Buffer::empty(Rect::new(0, 0, 20, 3)));
            assert!(put_simple(&mut ours, area, &line));
            line.render(area, &mut theirs);
            assert_eq!(ours, theirs);
        }
    }

    #[test]
    fn a_cut_is_shown_and_measured_in_columns() {
        assert_eq!(fit("日本語です".into(), 6).to_string(), "日本…");
        assert_eq!(fit("exact".into(), 5).to_string(), "exact");
    }
}
