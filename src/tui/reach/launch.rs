//! Waits while a program's arguments are looked up, lends it the terminal, and says what went wrong.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Visit, Visited};
use crate::model::Error;
use crate::tui::command::{Command, Scope};
use crate::tui::event::{Effect, News, Pause};
use crate::tui::state::World;
use crate::tui::view::{Context, Input, Tone, View, in_full};
use crate::tui::widgets::{Dialog, Doc, Scroll};

pub struct Launch {
    title: String,
    serial: u64,
    pause: Pause,
    fault: Option<Error>,
    is_over: bool,
}

impl Launch {
    pub fn start(title: String, visit: Visit, cx: &mut Context) {
        let pause =
            if matches!(&visit, Visit::Own(command, _) if command.pause) { Pause::Always } else { Pause::OnFailure };
        let serial = cx.world.serial();
        cx.overlay(Self { title, serial, pause, fault: None, is_over: false });
        cx.effect(Effect::Visit(serial, visit));
    }
}

impl View for Launch {
    fn scope(&self, _: &World) -> Scope {
        Scope::Menu
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back) => cx.close(),
            Input::Command(Command::Open) if self.fault.is_some() => cx.close(),
            _ => {}
        }
    }

    fn closed(&mut self, cx: &mut Context) {
        cx.effect(Effect::EndVisit);
    }

    fn hear(&mut self, news: &News, cx: &mut Context) {
        match news {
            News::Visited(serial, visited) if *serial == self.serial => match visited {
                Visited::Program(program) => cx.effect(Effect::Lend(self.serial, program.clone(), self.pause)),
                Visited::Refused(obstacle) => self.fault = Some(obstacle.why.clone()),
                Visited::Browsed(page, opened) => {
                    self.is_over = true;
                    match opened {
                        Ok(()) => cx.say(Tone::Good, format!("Sent {page} to the browser.")),
                        Err(_) => cx.copy(&format!("{page}, which no browser took,"), page.clone()),
                    }
                }
                _ => {}
            },
            News::Returned(serial, outcome) if *serial == self.serial => {
                self.is_over = true;
                outcome.as_ref().err().into_iter().for_each(|why| cx.say(Tone::Bad, in_full(why)));
                cx.effect(Effect::Refresh(None));
            }
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, 76, &world.theme);
        let mut doc = Doc::new(&world.theme, dialog.text_width());
        match &self.fault {
            Some(why) => doc.error(why),
            None => doc.muted("Looking it up…"),
        }
        let hints = dialog.hints(&[world.hint(Command::Back, "close")]);
        dialog.draw(buffer, &self.title, &doc.lines, &hints, &mut Scroll::default());
    }

    fn is_spent(&self) -> bool {
        self.is_over
    }
}
