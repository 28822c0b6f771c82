//! From keys and pastes to the bytes that an xterm would send.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub fn key(key: KeyEvent, screen: &vt100::Screen) -> String {
    let held = |modifier| key.modifiers.contains(modifier);
    let (alt, control) = (held(KeyModifiers::ALT), held(KeyModifiers::CONTROL));
    let modifiers = 1 + u8::from(held(KeyModifiers::SHIFT)) + 2 * u8::from(alt) + 4 * u8::from(control);
    let plain = |c: char| format!("{}{c}", if alt { "\x1b" } else { "" });
    let lettered = |letter: char, in_application: bool| match modifiers {
        1 => format!("\x1b{}{letter}", if in_application { 'O' } else { '[' }),
        _ => format!("\x1b[1;{modifiers}{letter}"),
    };
    let arrow = |letter| lettered(letter, screen.application_cursor());
    let numbered = |number: u8| match modifiers {
        1 => format!("\x1b[{number}~"),
        _ => format!("\x1b[{number};{modifiers}~"),
    };
    match key.code {
        KeyCode::Char(c @ (' ' | '@'..='~')) if control => plain(char::from(c as u8 & 0x1f)),
        KeyCode::Char(c) => plain(c),
        KeyCode::Enter => plain('\r'),
        KeyCode::Tab => plain('\t'),
        KeyCode::Backspace => plain('\x7f'),
        KeyCode::Esc => plain('\x1b'),
        KeyCode::BackTab => "\x1b[Z".into(),
        KeyCode::Up => arrow('A'),
        KeyCode::Down => arrow('B'),
        KeyCode::Right => arrow('C'),
        KeyCode::Left => arrow('D'),
        KeyCode::Home => arrow('H'),
        KeyCode::End => arrow('F'),
        KeyCode::Insert => numbered(2),
        KeyCode::Delete => numbered(3),
        KeyCode::PageUp => numbered(5),
        KeyCode::PageDown => numbered(6),
        KeyCode::F(number @ 1..=4) => lettered(char::from(b'O' + number), true),
        KeyCode::F(number @ 5..=12) => numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number - 5)]),
        _ => String::new(),
    }
}

/// Control characters are dropped, so that pasted text cannot end its own brackets.
pub fn paste(text: &str, screen: &vt100::Screen) -> String {
    let mut text = text.replace("\r\n", "\r").replace('\n', "\r");
    text.retain(|c| !c.is_control() || matches!(c, '\r' | '\t'));
    if screen.bracketed_paste() { format!("\x1b[200~{text}\x1b[201~") } else { text }
}
