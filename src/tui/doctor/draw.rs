//! Draws the findings: as the Doctor screen, or as the overview's Problems pane.

use super::findings::{FindingRow, Findings, jump_keys};
use crate::service::ScanState;
use crate::tui::prelude::*;
use crate::tui::text::scan::unscanned;
use crate::tui::text::{findings, scan};

/// From this width on, the selected finding stands beside the list.
const WIDE: u16 = 160;
/// Below this width, a row has no room for names, ages and fixes.
const NARROW: u16 = 64;
const FEWEST_ROWS: usize = 2;

impl Findings {
    pub fn draw_pane(&mut self, area: Rect, buffer: &mut Buffer, world: &World, focused: bool) {
        let pane = Pane { area, theme: &world.theme, focused };
        let mut title = Line::from(Span::styled("Problems", world.theme.title));
        if !self.rows.is_empty() {
            title.push_span(Span::styled(format!(" {}", self.rows.len()), world.theme.muted));
        }
        let inner = pane.draw(buffer, title);
        if scan::is_scanning(world) || scan::has_failed(world) || unscanned(world).is_some() {
            pane.footnote(buffer, scan::scan_state(world).to_string());
        }
        self.draw_rows(&pane, inner, buffer, world, focused);
    }

    pub(super) fn draw_screen(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let theme = &world.theme;
        let mut prompt = Doc::new(theme, area.width.saturating_sub(2));
        self.filter.write(&mut prompt, "a rule, error, tag: node: pool:");
        let [area, below] = Layout::vertical([Fill(1), Length(prompt.lines.len() as u16)]).areas(area);
        put_lines(buffer, below.inner(Margin::new(1, 0)), &prompt.lines);
        let [left, right] = Layout::horizontal([Fill(1), Fill(1)]).areas(area);
        let beside = area.width >= WIDE;
        let details = self.details(if beside { right.width } else { area.width }.saturating_sub(4), world);
        let notices = self.notices(if beside { left.width } else { area.width }.saturating_sub(4), world);
        let [list, detail] = match &details {
            None => [area, Rect::ZERO],
            Some(_) if beside => [left, right],
            // The list gives way, so that the selected finding is read whole.
            Some((_, lines)) => {
                let room = usize::from(area.height).saturating_sub(lines.len() + notices.len() + 4);
                let height = self.rows.len().min(room.max(FEWEST_ROWS)) + notices.len() + 2;
                Layout::vertical([Length(height.min(area.height.into()) as u16), Fill(1)]).areas(area)
            }
        };
        let pane = Pane { area: list, theme, focused: !self.reading };
        let inner = pane.draw(buffer, self.title(world));
        let [above, body] = Layout::vertical([Length(notices.len() as u16), Fill(1)]).areas(inner);
        put_lines(buffer, above, &notices);
        self.draw_rows(&pane, body, buffer, world, true);
        if self.rows.len() > body.height.into() {
            pane.underline(buffer, self.index(world));
        }
        let Some((title, lines)) = details else { return };
        let pane = Pane { area: detail, theme, focused: self.reading };
        let inner = pane.draw(buffer, title);
        let more = pane.draw_text(buffer, inner, &lines, &mut self.scroll);
        if more > 0 {
            let how = if self.reading { String::new() } else { format!("; {} to scroll", world.key(Command::Next)) };
            pane.footnote(buffer, format!("↓ {more} more{how}"));
        }
    }

    fn title(&self, world: &World) -> Line<'static> {
        let theme = &world.theme;
        let found = self.rows.iter().filter(|row| **row != FindingRow::NotChecked).count();
        let mut title = Line::from(Span::styled("Findings", theme.title));
        title.push_span(Span::styled(format!(" {found}"), theme.muted));
        let (filter, silenced) = (self.filter.text(), scan::silenced(world));
        let remarks = [
            (!filter.is_empty()).then(|| Span::styled(format!("/{filter}"), theme.accent)),
            world.problems_only.then(|| Span::styled("problems only", theme.accent)),
            scan::rules_not_checked(world).map(|rules| Span::styled(format!("? {rules} not checked"), theme.warning)),
            (silenced > 0).then(|| Span::styled(format!("{silenced} silenced"), theme.muted)),
        ];
        title.extend(remarks.into_iter().flatten().chain(scan::scan_state(world)).flat_map(|span| ["  ".into(), span]));
        title
    }

    /// Why the list may lack something.
    fn notices(&self, width: u16, world: &World) -> Vec<Line<'static>> {
        let mut doc = Doc::new(&world.theme, width);
        for cluster in &world.clusters {
            if let ScanState::Failed(why) = &cluster.health.scan {
                doc.signed(Tone::Bad, &format!("The scan of {} failed: {why}", cluster.id));
                doc.hint(why.hint.as_deref());
                doc.retry(&world.key(Command::Scan));
            }
        }
        if let Some(why) = unscanned(world).filter(|_| !self.rows.is_empty()) {
            doc.signed(Tone::Warning, &why);
        }
        doc.lines
    }

    /// The selected row's title and text.
    fn details(&self, room: u16, world: &World) -> Option<(Line<'static>, Vec<Line<'static>>)> {
        let (theme, mut doc) = (&world.theme, Doc::new(&world.theme, room));
        let Some(finding) = self.row()?.finding(world) else {
            findings::not_checked(&mut doc, world);
            return Some((Span::styled("Not checked, and why", theme.title).into(), doc.lines));
        };
        let (subject, rule) =
            (findings::subject(finding, world), Span::styled(format!("  {}", finding.rule), theme.muted));
        let mut title = Line::from(findings::mark(finding.severity, theme));
        title.push_span(Span::styled(format!("{subject}: {}", finding.summary), theme.title));
        if title.width() > doc.width {
            doc.item("", &finding.summary, theme.title);
            title.spans[1] = Span::styled(subject, theme.title);
        }
        if title.width() + rule.width() <= doc.width {
            title.push_span(rule);
        }
        findings::details(&mut doc, finding);
        Some((title, doc.lines))
    }

    /// The key of every row, for when the list is too short to show them all.
    fn index(&self, world: &World) -> Line<'static> {
        let entry = |(key, row): (char, &FindingRow)| {
            let name = row.finding(world).map_or("not checked".into(), short_subject);
            [Span::styled(key.to_string(), world.theme.key), format!(" {name}").into(), "  ".into()]
        };
        let mut line: Line = jump_keys(world).zip(&self.rows).flat_map(entry).collect();
        line.spans.pop();
        line
    }

    fn draw_rows(&mut self, pane: &Pane, area: Rect, buffer: &mut Buffer, world: &World, lit: bool) {
        let theme = &world.theme;
        self.body = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area }.intersection(pane.area);
        if self.rows.is_empty() {
            let why = self.filter.why_no_rows(world).unwrap_or_else(|| scan::all_clear(world));
            return draw_notice(buffer, area, &why, theme);
        }
        let narrow = area.width < NARROW;
        let name = |finding: &Finding| if narrow { short_subject(finding) } else { findings::subject(finding, world) };
        let window = self.cursor.window(self.rows.len(), area.height.into());
        let in_view = self.rows[window.clone()].iter().filter_map(|row| row.finding(world));
        let widest = in_view.map(|finding| width(&name(finding))).max().unwrap_or(0).min(usize::from(area.width) / 3);
        let keys: Vec<_> = jump_keys(world).collect();
        for (offset, index) in window.clone().enumerate() {
            let mut line = Line::from(Span::styled(format!("{} ", keys.get(index).unwrap_or(&' ')), theme.key));
            let mut tail = Line::default();
            if let Some(finding) = self.rows[index].finding(world) {
                let name = pad(&fit(name(finding).into(), widest).to_string(), widest + if narrow { 1 } else { 2 });
                line.extend([findings::mark(finding.severity, theme), name.into(), finding.summary.clone().into()]);
                if !narrow {
                    tail.push_span(Span::styled(format!(" {:>4} ", world.age(finding.seen)), theme.muted));
                    tail.push_span(Span::styled(if finding.fixes.is_empty() { "   " } else { "fix" }, theme.good));
                }
            } else {
                let rules = scan::rules_not_checked(world).unwrap_or_default();
                line.extend([Span::styled("? ", theme.warning), format!("{rules} could not check everything").into()]);
            }
            let [left, right] = Layout::horizontal([Fill(1), Length(tail.width() as u16)]).areas(row(area, offset));
            put(buffer, left, line);
            put(buffer, right, tail);
            if lit && index == self.cursor.index {
                highlight(buffer, row(self.body, offset), theme);
            }
        }
        pane.scrollbar(buffer, &window, self.rows.len());
    }
}

fn short_subject(finding: &Finding) -> String {
    match finding.guest() {
        Some(crate::model::GuestKey::Vmid(vmid)) => vmid.to_string(),
        _ => finding.subject(),
    }
}
