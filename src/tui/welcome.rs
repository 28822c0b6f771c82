//! The first-run screen.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEventKind};

use super::appearance::Key;
use super::prelude::*;

/// What a user with nothing configured chose to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Welcome {
    Connect,
    Demo,
    Quit,
}

const OFFERS: [(char, Welcome, &str, &str); 2] = [
    ('c', Welcome::Connect, "Connect to a cluster", "You need its address, and an API token or a password."),
    ('d', Welcome::Demo, "Try the demo", "A simulated cluster on this machine. Nothing real is touched."),
];

#[derive(Default)]
pub struct WelcomeScreen {
    cursor: Cursor,
    places: Vec<Rect>,
}

impl WelcomeScreen {
    pub fn answer(&mut self, event: &Event, keymap: &Keymap) -> Option<Welcome> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Down(MouseButton::Left) => {
                let at = self.places.iter().position(|place| place.contains((mouse.column, mouse.row).into()))?;
                return Some(OFFERS[at].1);
            }
            _ => return None,
        };
        let offer = OFFERS.iter().find(|offer| Key::from(*key).is_text() && key.code == KeyCode::Char(offer.0));
        match (offer, keymap.lookup(Scope::Menu, &[(*key).into()])) {
            (Some(offer), _) => return Some(offer.1),
            (_, Lookup::Command(Command::Open)) => return Some(OFFERS[self.cursor.index].1),
            (_, Lookup::Command(Command::Quit | Command::Back)) => return Some(Welcome::Quit),
            (_, Lookup::Command(movement)) => _ = self.cursor.handle(movement, OFFERS.len()),
            _ => {}
        }
        None
    }

    pub fn draw(&mut self, buffer: &mut Buffer, theme: &Theme, keymap: &Keymap) {
        buffer.set_style(buffer.area, theme.text);
        let dialog = Dialog::new(buffer.area, 70, theme);
        let mut doc = dialog.doc();
        doc.text("A console for your virtual machines. No cluster is set up yet.");
        let rows = OFFERS.map(|(key, _, title, about)| {
            doc.gap();
            let at = doc.lines.len();
            doc.item(Span::styled(format!("{key}  "), theme.key), title, Style::new().bold());
            doc.item("   ", about, theme.muted);
            at
        });
        let hint = |command, label| Hint::new(keymap.label(command).unwrap_or_default(), label);
        let hints = dialog.hints(&[hint(Command::Open, "choose"), hint(Command::Quit, "quit")]);
        let (_, body) = dialog.frame(buffer, "Welcome to pvedeck", doc.lines.len(), &hints);
        put_lines(buffer, body, &doc.lines);
        self.places = rows.map(|at| row(body, at)).into();
        highlight(buffer, self.places[self.cursor.index], theme);
        theme.finish(buffer);
    }
}
