//! Why a guest is slow or cannot be reached.

use crate::model::{Diagnosis, Impact};
use crate::tui::prelude::*;
use crate::tui::text::findings::labelled;

struct WhyPage {
    guest: Box<Guest>,
    serial: u64,
    /// `None` while it samples.
    diagnosis: Option<Result<Diagnosis>>,
    sampled: jiff::Timestamp,
    scroll: Scroll,
}

pub fn open(targets: &[Target], cx: &mut Context) {
    let subject = if let [target] = targets { cx.world.find(target) } else { None };
    let Some(Subject::Guest(guest)) = subject else { return cx.say(Tone::Warning, "Why: select one guest first.") };
    let guest = Box::new(guest.clone());
    cx.page(WhyPage { guest, serial: 0, diagnosis: None, sampled: cx.world.now, scroll: Scroll::default() });
}

impl WhyPage {
    fn target(&self) -> Target {
        Target::Guest(self.guest.id.clone())
    }

    fn sample(&mut self, cx: &mut Context) {
        if let Some(Subject::Guest(guest)) = cx.world.find(&self.target()) {
            *self.guest = guest.clone();
        }
        (self.serial, self.diagnosis, self.scroll.top) = (cx.world.serial(), None, 0);
        cx.effect(Effect::Doctor(self.guest.id.source.clone(), DoctorEffect::Why(self.serial, self.guest.clone())));
    }

    fn lines(&self, width: u16, world: &World) -> Vec<Line<'static>> {
        let mut doc = Doc::new(&world.theme, width);
        match &self.diagnosis {
            None => {}
            Some(Err(why)) => {
                doc.error(why);
                doc.retry(&world.key(Command::Refresh));
            }
            Some(Ok(diagnosis)) => write(&mut doc, diagnosis),
        }
        doc.lines
    }
}

fn write(doc: &mut Doc, diagnosis: &Diagnosis) {
    let theme = doc.theme;
    match (diagnosis.causes.is_empty(), diagnosis.not_checked.is_empty()) {
        (true, true) => doc.signed(Tone::Good, "Found nothing that slows it or cuts it off."),
        (true, false) => doc.text("Found nothing that slows it or cuts it off, among what could be checked."),
        _ => {}
    }
    for (rank, cause) in (1..).zip(&diagnosis.causes) {
        let mark = match cause.impact {
            Impact::Blocks => sign(Tone::Bad, theme),
            Impact::Slows => sign(Tone::Warning, theme),
            Impact::Possible => Span::styled("· ", theme.muted),
        };
        doc.gap();
        let lead = vec![Span::styled(format!("{rank} "), theme.title), mark];
        doc.item(lead, &format!("{} ({})", cause.summary, cause.impact.word()), theme.title);
        labelled(doc, "Seen", &cause.figures, Style::new());
        labelled(doc, "Next", [&cause.remedy], Style::new());
    }
    if !diagnosis.not_checked.is_empty() {
        doc.heading("Not checked");
    }
    for group in diagnosis.not_checked.chunk_by(|a, b| a.reason == b.reason) {
        doc.unknown(&group[0].reason);
        doc.item("  ", &listed(group.iter().map(|check| check.id)), theme.muted);
    }
    if !diagnosis.ruled_out.is_empty() {
        doc.heading("Ruled out");
    }
    let widest = diagnosis.ruled_out.iter().map(|check| check.id.len()).max().unwrap_or(0);
    for check in &diagnosis.ruled_out {
        doc.item(vec![sign(Tone::Good, theme), pad(check.id, widest + 2).into()], &check.figure, theme.muted);
    }
}

impl View for WhyPage {
    fn scope(&self, _: &World) -> Scope {
        Scope::Detail
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back) => cx.close(),
            Input::Command(Command::Why) if self.diagnosis.is_some() => self.sample(cx),
            Input::Command(Command::Copy) if self.diagnosis.is_some() => {
                let text = self.lines(u16::MAX, cx.world).iter().map(|line| format!("{line}\n")).collect();
                cx.copy("the text", text);
            }
            Input::Command(movement) => _ = self.scroll.handle(movement),
            _ => {}
        }
    }

    fn shown(&mut self, cx: &mut Context) {
        if self.diagnosis.is_none() {
            self.sample(cx);
        }
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        match broadcast {
            Broadcast::Outdated if self.diagnosis.is_some() => self.sample(cx),
            Broadcast::Diagnosed(serial, result) if *serial == self.serial => {
                (self.diagnosis, self.sampled) = (Some(result.clone()), cx.world.now);
            }
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let (theme, guest) = (&world.theme, &self.guest);
        let pane = Pane { area, theme, focused: true };
        let mut title = Line::from(Span::styled(format!("Why is {} slow or unreachable?", guest.label()), theme.title));
        if self.diagnosis.is_some() {
            title.push_span(Span::styled(format!("  sampled {} ago", world.age(self.sampled)), theme.muted));
        }
        let inner = pane.draw(buffer, title);
        if self.diagnosis.is_none() {
            return draw_notice(buffer, inner, &format!("Sampling it and {} for a few seconds…", guest.node), theme);
        }
        let lines = self.lines(inner.width, world);
        let more = pane.draw_text(buffer, inner, &lines, &mut self.scroll);
        pane.note_more(buffer, more);
    }

    fn hints(&self, world: &World) -> Vec<Hint> {
        let sampled = self.diagnosis.is_some();
        let hints = [
            (true, Command::Back, "back"),
            (sampled, Command::Why, "sample again"),
            (sampled, Command::Copy, "copy"),
            (true, Command::Actions, "actions"),
            (true, Command::Help, "help"),
        ];
        world.hints(hints)
    }

    fn targets(&self, _: &World) -> Vec<Target> {
        vec![self.target()]
    }

    fn role(&self) -> Role {
        Role::Why
    }
}
