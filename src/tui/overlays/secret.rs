//! Asks for a password or a code, without showing it.

use secrecy::SecretString;
use tokio::sync::oneshot;

use crate::service::Question;
use crate::tui::prelude::*;

pub struct SecretPrompt {
    question: Question,
    field: TextField,
    /// Dropping it declines.
    answer: Option<oneshot::Sender<SecretString>>,
}

impl SecretPrompt {
    pub fn new(question: Question, answer: oneshot::Sender<SecretString>) -> Self {
        Self { question, field: TextField::masked(), answer: Some(answer) }
    }
}

impl View for SecretPrompt {
    fn scope(&self, _: &World) -> Scope {
        Scope::Typing
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back) => cx.close(),
            // An Enter that was meant for the dialog beneath must not count as a failed login.
            Input::Command(Command::Open) if self.field.value().is_empty() => {}
            Input::Command(Command::Open) => {
                self.answer.take().into_iter().for_each(|answer| _ = answer.send(self.field.value().into()));
                cx.close();
            }
            typed => _ = self.field.edit(&typed),
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, 76, &world.theme);
        let mut doc = dialog.doc();
        doc.text(&self.question.reason);
        let hints = [world.typing_hint(Command::Open, "send"), world.typing_hint(Command::Back, "decline")];
        let footer = dialog.prompt(&self.field, &hints);
        dialog.draw(buffer, &self.question.prompt, &doc.lines, &footer, &mut Scroll::default());
    }

    fn role(&self) -> Role {
        Role::Secret
    }

    fn should_close(&self) -> bool {
        self.answer.as_ref().is_some_and(oneshot::Sender::is_closed)
    }
}
