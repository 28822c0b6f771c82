//! The line below a list in which its filter is typed.

use crate::tui::prelude::*;

#[derive(Default)]
pub struct FilterBox {
    field: TextField,
    /// Why the filter is not valid. No row is shown then, so that a typing mistake marks or changes nothing.
    pub fault: Option<String>,
    /// Whether it has the keyboard.
    pub is_open: bool,
}

impl FilterBox {
    pub fn text(&self) -> &str {
        self.field.value()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    /// Takes a key while it is open, and says whether the filter has changed.
    pub fn input(&mut self, input: &Input) -> bool {
        match input {
            Input::Command(Command::Open) => self.is_open = self.fault.is_some(),
            Input::Command(Command::Back) => *self = Self::default(),
            typed => return self.field.edit(typed),
        }
        self.is_empty()
    }

    /// `examples` says what can be typed besides text.
    pub fn write(&self, doc: &mut Doc, examples: &str) {
        if !self.is_open {
            return;
        }
        let mut line = self.field.line("/", doc.width, doc.theme);
        if self.is_empty() {
            let comma = if examples.is_empty() { "" } else { ", " };
            line.push_span(Span::styled(format!(" text{comma}{examples}, ! to negate"), doc.theme.muted));
        }
        doc.line(line);
        if let Some(why) = &self.fault {
            doc.signed(Tone::Bad, why);
        }
    }

    /// Why the filter leaves no row, if there is a filter.
    pub fn why_no_rows(&self, world: &World) -> Option<String> {
        let why = if self.fault.is_some() { "The filter is not valid" } else { "Nothing matches the filter" };
        (!self.is_empty()).then(|| format!("{why}. Press {} to clear it.", world.key(Command::Back)))
    }

    /// `accept` says what Enter does.
    pub fn hints(accept: &str, world: &World) -> Vec<Hint> {
        vec![world.typing_hint(Command::Open, accept), world.typing_hint(Command::Back, "clear")]
    }
}
