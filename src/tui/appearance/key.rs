use std::fmt;
use std::str::FromStr;

use crokey::OneToThree;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// A key press in one spelling: shift is part of the character, since terminals differ on reporting it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

impl Key {
    fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        let (shifted, rest) = (modifiers.contains(KeyModifiers::SHIFT), modifiers - KeyModifiers::SHIFT);
        match code {
            // A terminal sends one byte for both, which is reported as the digit.
            KeyCode::Char(c @ '4'..='7') if modifiers.contains(KeyModifiers::CONTROL) => {
                Self { code: KeyCode::Char(char::from(c as u8 - b'4' + b'\\')), modifiers: rest }
            }
            KeyCode::Char(c) if shifted => Self { code: KeyCode::Char(c.to_ascii_uppercase()), modifiers: rest },
            KeyCode::Tab | KeyCode::BackTab if shifted => Self { code: KeyCode::BackTab, modifiers: rest },
            _ => Self { code, modifiers },
        }
    }

    /// Whether a text field would take it as a character.
    pub fn is_text(self) -> bool {
        matches!(self.code, KeyCode::Char(_)) && self.modifiers.is_empty()
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self::new(event.code, event.modifiers)
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(c) = text.parse::<char>() {
            return Ok(Self::new(KeyCode::Char(c), KeyModifiers::NONE));
        }
        let parsed = crokey::parse(text).ok().map(|key| (key.codes, key.modifiers));
        let Some((OneToThree::One(code), mut modifiers)) = parsed else {
            return Err(format!("'{text}' is not a key, such as x, X, enter, ctrl-x or f5; two in turn are \"g g\""));
        };
        // The parser forgets case, which a terminal does report for all but control keys.
        let capital =
            text.rsplit('-').next().and_then(|last| last.parse::<char>().ok()).is_some_and(char::is_uppercase);
        if capital && !modifiers.contains(KeyModifiers::CONTROL) {
            modifiers |= KeyModifiers::SHIFT;
        }
        Ok(Self::new(code, modifiers))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use KeyModifiers as Held;
        for (held, name) in [(Held::CONTROL, "ctrl"), (Held::SUPER, "cmd"), (Held::ALT, "alt"), (Held::SHIFT, "shift")]
        {
            if self.modifiers.contains(held) {
                write!(f, "{name}-")?;
            }
        }
        match self.code {
            KeyCode::Char(' ') => f.write_str("space"),
            // `ctrl-V` would be read as `ctrl-v`.
            KeyCode::Char(c @ 'A'..='Z') if self.modifiers.contains(Held::CONTROL) => {
                write!(f, "shift-{}", c.to_ascii_lowercase())
            }
            KeyCode::Char(c) => f.write_str(&crate::model::escaped(c.to_string())),
            KeyCode::F(number) => write!(f, "f{number}"),
            KeyCode::BackTab => f.write_str("shift-tab"),
            named => f.write_str(&format!("{named:?}").to_lowercase()),
        }
    }
}
