//! Asks where to save a spec, and asks again before it replaces a file.

use std::path::PathBuf;

use crate::model::{Spec, SpecKey};
use crate::tui::prelude::*;

pub struct SaveSpec {
    source: SourceId,
    spec: Box<Spec>,
    file: TextField,
    /// The file that is in the way.
    existing: Option<PathBuf>,
    saved: bool,
}

impl SaveSpec {
    pub fn new(source: SourceId, spec: Spec) -> Self {
        let file = TextField::holding(&format!("{}.yaml", spec.name));
        Self { source, spec: spec.into(), file, existing: None, saved: false }
    }

    fn save(&self, file: PathBuf, replace: bool, cx: &mut Context) {
        cx.effect(WizardEffect::Save { source: self.source.clone(), spec: self.spec.clone(), file, replace }.into());
    }
}

impl View for SaveSpec {
    fn scope(&self, _: &World) -> Scope {
        if self.existing.is_some() { Scope::Plan } else { Scope::Typing }
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match (input, self.existing.take()) {
            (Input::Command(Command::Run), Some(file)) => self.save(file, true, cx),
            (Input::Command(Command::Back), Some(_)) => {}
            (_, Some(file)) => self.existing = Some(file),
            (Input::Command(Command::Back), None) => cx.close(),
            (Input::Command(Command::Open), None) => match self.file.value().trim() {
                "" => cx.say(Tone::Warning, "Type the name of a file."),
                file => self.save(file.into(), false, cx),
            },
            (typed, None) => _ = self.file.edit(&typed),
        }
    }

    fn receive(&mut self, broadcast: &Broadcast, _: &mut Context) {
        match broadcast {
            Broadcast::Wizard(WizardReply::Saved(Ok(Saved::To { .. }))) => self.saved = true,
            Broadcast::Wizard(WizardReply::Saved(Ok(Saved::Exists(file)))) => self.existing = Some(file.clone()),
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, 76, &world.theme);
        let mut doc = dialog.doc();
        let hints = if let Some(file) = &self.existing {
            doc.signed(Tone::Warning, &format!("{} exists.", escaped(file.to_string_lossy())));
            [world.hint(Command::Run, "replace it"), world.hint(Command::Back, "choose another name")]
        } else {
            doc.line(self.file.line("› ", doc.width, &world.theme));
            [world.typing_hint(Command::Open, "save"), world.typing_hint(Command::Back, "back")]
        };
        if self.spec.has(SpecKey::Password) {
            doc.muted("The password is left out, and is asked for when the spec runs.");
        }
        dialog.draw(buffer, "Save the spec", &doc.lines, &dialog.hints(&hints), &mut Scroll::default());
    }

    fn should_close(&self) -> bool {
        self.saved
    }
}
