//! The lines of a task's log, and the search through them.

use crate::model::LogLine;
use crate::tui::prelude::*;
use crate::tui::widgets::{progress, wrap};

/// Past this many lines, the oldest tenth is dropped.
const MOST: usize = 50_000;

#[derive(Default)]
pub struct LogText {
    /// Of a run of progress lines, only the last is kept.
    pub lines: Vec<LogLine>,
    pub dropped: usize,
    /// In lower case.
    needle: String,
    /// The lines that hold the needle, in order.
    pub matches: Vec<usize>,
}

impl LogText {
    /// Returns how many old lines went to make room.
    pub fn extend(&mut self, lines: &[LogLine]) -> usize {
        for line in lines {
            if line.progress.is_some() && self.lines.pop_if(|last| last.progress.is_some()).is_some() {
                self.matches.pop_if(|index| *index == self.lines.len());
            }
            if self.holds_needle(line) {
                self.matches.push(self.lines.len());
            }
            self.lines.push(line.clone());
        }
        let surplus = if self.lines.len() > MOST { self.lines.len() - MOST / 10 * 9 } else { 0 };
        if surplus > 0 {
            self.lines.drain(..surplus);
            self.dropped += surplus;
            self.matches = self.matches.iter().filter_map(|index| index.checked_sub(surplus)).collect();
        }
        surplus
    }

    pub fn search(&mut self, needle: &str) {
        self.needle = needle.to_ascii_lowercase();
        self.matches = (0..self.lines.len()).filter(|index| self.holds_needle(&self.lines[*index])).collect();
    }

    fn holds_needle(&self, line: &LogLine) -> bool {
        !self.needle.is_empty() && line.text.raw().to_ascii_lowercase().contains(&self.needle)
    }

    /// One line, wrapped. A progress line gets a bar beneath it.
    pub fn rows(&self, index: usize, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        let line = &self.lines[index];
        let text = line.text.to_string();
        let starts = |words: &[&str]| words.iter().any(|word| text.starts_with(word));
        let style = match () {
            () if starts(&["TASK ERROR", "ERROR", "error"]) => theme.bad,
            () if starts(&["TASK WARNINGS", "WARN"]) => theme.warning,
            () if starts(&["TASK OK"]) => theme.good,
            () => Style::new(),
        };
        let mut rows: Vec<_> = wrap(&text, width).into_iter().map(|row| self.marked(&row, style, theme)).collect();
        rows.extend(line.progress.map(|fraction| progress(fraction, width.saturating_sub(5).min(40), theme).into()));
        rows
    }

    fn marked(&self, row: &str, style: Style, theme: &Theme) -> Line<'static> {
        let (mut line, mut done) = (Line::default(), 0);
        let folded = row.to_ascii_lowercase();
        for (start, found) in folded.match_indices(&self.needle).take_while(|_| !self.needle.is_empty()) {
            line.push_span(Span::styled(row[done..start].to_string(), style));
            done = start + found.len();
            line.push_span(Span::styled(row[start..done].to_string(), theme.found));
        }
        line.push_span(Span::styled(row[done..].to_string(), style));
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: String, progress: Option<f64>) -> LogLine {
        LogLine { progress, ..LogLine::new(text) }
    }

    #[test]
    fn a_run_of_progress_lines_is_one_line() {
        let mut log = LogText::default();
        log.search("Copied");
        log.extend(&[line("begin".into(), None), line("copied 1".into(), Some(0.1))]);
        log.extend(&[line("copied 2".into(), Some(0.2)), line("end".into(), None)]);
        assert_eq!(log.lines.iter().map(|line| line.text.raw()).collect::<Vec<_>>(), ["begin", "copied 2", "end"]);
        assert_eq!(log.matches, [1]);
    }

    #[test]
    fn a_long_log_keeps_its_end_and_its_matches() {
        let mut log = LogText::default();
        log.search("line 50000");
        let lines: Vec<_> = (0..=MOST).map(|number| line(format!("line {number}"), None)).collect();
        assert_eq!(log.extend(&lines), 5001);
        assert_eq!((log.lines.len(), log.dropped), (45_000, 5001));
        assert_eq!(log.lines[log.matches[0]].text, "line 50000");
    }
}
