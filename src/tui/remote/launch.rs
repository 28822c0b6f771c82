//! Waits while a program's arguments are looked up, lends it the terminal, and says what went wrong.

use crate::tui::event::Pause;
use crate::tui::prelude::*;

pub struct Launch {
    title: String,
    serial: u64,
    pause: Pause,
    fault: Option<Error>,
    is_over: bool,
}

impl Launch {
    pub fn start(title: String, request: RemoteRequest, cx: &mut Context) {
        let pause = if matches!(&request, RemoteRequest::UserCommand(command, _) if command.pause) {
            Pause::Always
        } else {
            Pause::OnFailure
        };
        let serial = cx.world.serial();
        cx.overlay(Self { title, serial, pause, fault: None, is_over: false });
        cx.effect(Effect::Remote(serial, request));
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
        cx.effect(Effect::EndRemote);
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        match broadcast {
            Broadcast::Remote(serial, event) if *serial == self.serial => match event {
                RemoteEvent::Program(program) => {
                    cx.effect(Effect::RunProgram(self.serial, program.clone(), self.pause))
                }
                RemoteEvent::Refused(obstacle) => self.fault = Some(obstacle.why.clone()),
                RemoteEvent::Browsed(page, opened) => {
                    self.is_over = true;
                    match opened {
                        Ok(()) => cx.say(Tone::Good, format!("Sent {page} to the browser.")),
                        Err(_) => cx.copy(&format!("{page}, which no browser could open,"), page.clone()),
                    }
                }
                _ => {}
            },
            Broadcast::ProgramEnded(serial, outcome) if *serial == self.serial => {
                self.is_over = true;
                outcome.as_ref().err().into_iter().for_each(|why| cx.say(Tone::Bad, in_full(why)));
                cx.effect(Effect::Refresh(None));
            }
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, 76, &world.theme);
        let mut doc = dialog.doc();
        match &self.fault {
            Some(why) => doc.error(why),
            None => doc.muted("Looking it up…"),
        }
        let hints = dialog.hints(&[world.hint(Command::Back, "close")]);
        dialog.draw(buffer, &self.title, &doc.lines, &hints, &mut Scroll::default());
    }

    fn should_close(&self) -> bool {
        self.is_over
    }
}
