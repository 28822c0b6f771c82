//! `docs/keys.md` is written from the command table.

use super::harness::appearance;
use crate::config::Appearance;
use crate::tui::appearance::Keymap;
use crate::tui::command;

const INTRO: &str = "# Keys

This page is generated from the command table. A command's name is what a [keymap](console.md#keymaps) binds and what the `:` palette takes.
An empty cell under vim or emacs means the default keys. In a plan, `1` to `9` choose one of its suggestions.
A capital letter that is not bound to a command jumps to the finding that is marked with that letter.
";

fn reference() -> String {
    let keymaps = ["default", "vim", "emacs"]
        .map(|name| Keymap::load(&Appearance { keymap: name.into(), ..appearance() }).unwrap());
    let mut text = INTRO.to_string();
    for group in command::groups() {
        text +=
            &format!("\n## {}\n\n| Command | Does | Default | vim | emacs |\n|---|---|---|---|---|\n", group[0].group);
        for entry in group {
            let keys =
                |keymap: &Keymap| crate::model::listed(keymap.labels(entry.command).map(|key| format!("`{key}`")));
            let [default, vim, emacs] = keymaps.each_ref().map(keys);
            let [vim, emacs] = [vim, emacs].map(|keys| if keys == default { String::new() } else { keys });
            text += &format!("| `{}` | {} | {default} | {vim} | {emacs} |\n", entry.id, entry.about);
        }
    }
    text
}

#[test]
fn the_key_reference_is_current() {
    crate::generated::check("docs/keys.md", &reference());
}
