//! Takes the place of a form where the value is written in the user's editor.

use super::PlanDialog;
use crate::model::{Field, Prefill};
use crate::tui::prelude::*;

#[derive(Clone)]
pub struct Editor {
    title: String,
    field: &'static Field,
    request: Request,
    /// What the text began as; `None` until it has been read.
    prefill: Option<Prefill>,
    text: String,
    serial: u64,
    fault: Option<Error>,
}

impl Editor {
    pub fn open(title: String, field: &'static Field, request: Request, cx: &mut Context) {
        cx.effect(Effect::Prefill(request.clone()));
        let serial = cx.world.serial();
        cx.overlay(Self { title, field, request, prefill: None, text: String::new(), serial, fault: None });
    }

    fn is_untouched(&self) -> bool {
        self.prefill.as_ref().is_none_or(|prefill| prefill.value(self.field) == self.text)
    }

    fn review(&self, cx: &mut Context) {
        cx.close();
        if self.is_untouched() {
            return cx.say(Tone::Good, "Nothing was changed.");
        }
        let mut request = self.request.clone().with(self.field, &self.text);
        request.baseline = self.prefill.as_ref().and_then(|prefill| prefill.baseline.clone());
        let item = cx.world.item(request);
        PlanDialog::open(self.title.clone(), vec![item], Some(Box::new(self.clone())), cx);
    }
}

impl View for Editor {
    fn scope(&self, _: &World) -> Scope {
        Scope::Menu
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back) => cx.close(),
            Input::Command(Command::Open) if self.prefill.is_some() => {
                cx.effect(Effect::Edit(self.serial, self.text.clone()))
            }
            Input::Command(Command::Open) if self.fault.is_some() => {
                self.fault = None;
                cx.effect(Effect::Prefill(self.request.clone()));
            }
            _ => {}
        }
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        match broadcast {
            Broadcast::Prefill(request, Ok(prefill)) if *request == self.request && self.prefill.is_none() => {
                (self.text, self.prefill) = (prefill.value(self.field).into(), Some(prefill.clone()));
                cx.effect(Effect::Edit(self.serial, self.text.clone()));
            }
            Broadcast::Edited(serial, Ok(text)) if *serial == self.serial => {
                (self.text, self.fault) = (text.clone(), None);
                self.review(cx);
            }
            Broadcast::Prefill(request, Err(why)) if *request == self.request => self.fault = Some(why.clone()),
            Broadcast::Edited(serial, Err(why)) if *serial == self.serial => self.fault = Some(why.clone()),
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, 70, &world.theme);
        let mut doc = dialog.doc();
        match &self.fault {
            Some(why) => doc.error(why),
            None if self.is_untouched() => doc.muted("Opening your editor…"),
            None => doc.text("What you wrote has not been applied."),
        }
        let again = match self.prefill {
            Some(_) => Some(world.hint(Command::Open, "edit again")),
            None => self.fault.as_ref().map(|_| world.hint(Command::Open, "try again")),
        };
        let leave = world.hint(Command::Back, if self.is_untouched() { "cancel" } else { "discard it" });
        let hints: Vec<_> = again.into_iter().chain([leave]).collect();
        let footer = dialog.hints(&hints);
        dialog.draw(buffer, &self.title, &doc.lines, &footer, &mut Scroll::default());
    }
}
