//! Asks before quitting while plans run or a draft waits.

use crate::tui::prelude::*;

#[derive(Default)]
pub struct ConfirmQuit {
    scroll: Scroll,
}

impl View for ConfirmQuit {
    fn scope(&self, _: &World) -> Scope {
        Scope::Plan
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Run) => cx.effect(Effect::Quit),
            Input::Command(Command::Back) => cx.close(),
            Input::Command(movement) => _ = self.scroll.handle(movement),
            _ => {}
        }
    }

    fn role(&self) -> Role {
        Role::Quit
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, 76, &world.theme);
        let mut doc = dialog.doc();
        for job in world.jobs.running() {
            doc.item(Span::styled("▸ ", world.theme.accent), &job.title, Style::new());
        }
        let (runs, drafts) = (!doc.lines.is_empty(), world.drafts.titles(&world.jobs));
        if !runs && drafts.is_empty() {
            doc.text("Every plan has now ended.");
        } else if runs {
            doc.gap();
            doc.text("A task that has begun goes on at the server. Later steps will not run, and nothing is undone.");
        }
        drafts.iter().for_each(|draft| doc.signed(Tone::Warning, &format!("{draft} will be lost.")));
        let title = if runs || drafts.is_empty() { "Quit while a plan is running?" } else { "Quit?" };
        let hints = dialog.hints(&[world.hint(Command::Run, "quit"), world.hint(Command::Back, "stay")]);
        dialog.draw(buffer, title, &doc.lines, &hints, &mut self.scroll);
    }
}
