//! Lays out the wizard: its steps, the fields of one, and the focused field's choices.

use super::rows;
use crate::model::SpecKey as Key;
use crate::tui::prelude::*;
use crate::tui::state::drafts::fields::{Field, REVIEW, STEPS};
use crate::tui::state::drafts::wizard::{ClickTarget, Mode, OptionsState, Wizard};
use crate::tui::text::states::choice_note;
use crate::tui::widgets::hint_line;

/// The box is the same size on every step, so that nothing jumps.
const BODY_ROWS: usize = 22;
const WIDEST: u16 = 120;
const SIDE: u16 = 30;
const WIDE_ENOUGH_FOR_SIDE: u16 = 106;

type ClickTargets = Vec<(Rect, ClickTarget)>;

impl Wizard {
    pub(super) fn render(&self, area: Rect, buffer: &mut Buffer, world: &World) -> ClickTargets {
        let (theme, mut click_targets) = (&world.theme, ClickTargets::new());
        let dialog = Dialog::new(area, WIDEST, theme);
        let title = if world.clusters.len() > 1 { format!("New guest in {}", self.source) } else { "New guest".into() };
        let hints = hint_line(&self.keys(world), dialog.text_width().into(), theme);
        let (pane, body) = dialog.frame(buffer, &title, BODY_ROWS, &[hints]);
        let side = if body.width >= WIDE_ENOUGH_FOR_SIDE { SIDE } else { 0 };
        let [main, _, side] = Layout::horizontal([Fill(1), Length(side.min(3)), Length(side)]).areas(body);
        let mut summary = Doc::new(theme, side.width);
        rows::summary(&mut summary, &self.draft);
        put_lines(buffer, side, &summary.lines);

        let [steps, _, rest] = Layout::vertical([Length(1), Length(1), Fill(1)]).areas(main);
        self.render_steps(steps, buffer, theme, &mut click_targets);
        let used = self.render_fields(rest, buffer, world, &mut click_targets);
        let [_, choices] = Layout::vertical([Length(used), Fill(1)]).areas(rest);
        let more = self.render_choices(choices, buffer, theme, &mut click_targets);
        pane.note_more(buffer, more);
        click_targets
    }

    fn render_steps(&self, area: Rect, buffer: &mut Buffer, theme: &Theme, click_targets: &mut ClickTargets) {
        let label = |(step, title): (usize, &str)| {
            let span = match step {
                _ if step == self.step => Span::styled(format!("▸ {title}"), theme.key),
                _ if step < self.step => Span::styled(format!("· {title}"), Style::new()),
                _ if step < STEPS.len() && !self.has_fields(step) => Span::styled(format!("– {title}"), theme.muted),
                _ => Span::styled(format!("· {title}"), theme.muted),
            };
            (ClickTarget::Step(step), Line::from(span))
        };
        let titles = STEPS.iter().map(|step| step.title).chain([REVIEW]);
        click_targets.extend(put_tabs(buffer, area, 2, titles.enumerate().map(label).collect()));
    }

    /// Returns how many rows it took.
    fn render_fields(&self, area: Rect, buffer: &mut Buffer, world: &World, click_targets: &mut ClickTargets) -> u16 {
        let (mut doc, faults) = (Doc::new(&world.theme, area.width), self.draft.faults());
        let (mut cursor, mut places) = (Cursor::default(), Vec::new());
        for (field, label) in self.fields(self.step) {
            places.push((doc.lines.len(), field));
            let fault = if let Field::Key(key) = field { faults.get(&key).map(String::as_str) } else { None };
            self.write_field(&mut doc, field, label, fault, world);
            if field == self.focus {
                cursor.index = doc.lines.len() - 1;
            }
        }
        doc.gap();
        self.write_status(&mut doc, world);
        let window = cursor.window(doc.lines.len(), area.height.into());
        put_lines(buffer, area, &doc.lines[window.clone()]);
        let seen = places.into_iter().filter(|(line, _)| window.contains(line));
        click_targets.extend(seen.map(|(line, field)| (row(area, line - window.start), ClickTarget::Field(field))));
        window.len() as u16
    }

    fn write_status(&self, doc: &mut Doc, world: &World) {
        let clear = world.key(Command::StartOver);
        match self.mode {
            Mode::Plain => doc.muted(self.focus.help()),
            Mode::Reopened => doc.text(&format!("This is the draft that you left; {clear} starts over.")),
            Mode::AboutToClear => doc.signed(Tone::Warning, &format!("Press {clear} again to clear every field.")),
            Mode::AwaitingReview => doc.text("The review opens when the cluster has answered."),
        }
        match &self.options_state {
            OptionsState::Waiting => doc.muted("Reading what the cluster offers…"),
            OptionsState::Failed(why) => {
                doc.signed(Tone::Warning, &format!("Nothing to pick from, so type the values: {why}"))
            }
            OptionsState::Received => {}
        }
    }

    /// Returns how many are left below.
    fn render_choices(
        &self,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
        click_targets: &mut ClickTargets,
    ) -> usize {
        let offered = self.offered();
        let lines = self.choice_lines(&offered, area.width.into(), theme);
        // A note that is cut off in its row is given whole below.
        let mut whole = Doc::new(theme, area.width);
        if let Some(at) = self.choice.filter(|at| lines.get(*at).is_some_and(|line| line.width() > whole.width)) {
            whole.text(&choice_note(offered[at]));
        }
        let below = (whole.lines.len() as u16).min(area.height / 2);
        let [list, below] = Layout::vertical([Fill(1), Length(below)]).areas(area);
        put_lines(buffer, below, &whole.lines);
        let mut cursor = Cursor::on(self.choice.unwrap_or(0));
        let window = cursor.window(lines.len(), list.height.into());
        put_lines(buffer, list, &lines[window.clone()]);
        click_targets.extend(window.clone().map(|at| (row(list, at - window.start), ClickTarget::Choice(at))));
        if self.choice.is_some() {
            highlight(buffer, row(list, cursor.index - window.start), theme);
        }
        lines.len() - window.end
    }

    fn keys(&self, world: &World) -> Vec<Hint> {
        let (is_picking, is_keys) = (self.choice.is_some(), self.focus == Field::Key(Key::SshKeys));
        let on = match self.next_step() {
            _ if is_picking && !is_keys => "take it",
            Some(_) => "next",
            None => "review",
        };
        let mut hints = vec![world.typing_hint(Command::Open, on), Hint::new("tab", "field")];
        if self.draft.words(self.focus).is_some() {
            hints.push(Hint::new("space", "change"));
        } else if is_picking && is_keys {
            hints.push(Hint::new("space", "tick"));
        } else if !is_picking && !self.offered().is_empty() {
            hints.push(world.typing_hint(Command::Down, "pick"));
        }
        if self.next_step().is_some() {
            hints.push(world.typing_hint(Command::Review, "review"));
        }
        hints.push(world.typing_hint(Command::Back, if self.step == 0 && !is_picking { "leave" } else { "back" }));
        hints
    }
}
