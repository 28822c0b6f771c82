use ratatui::style::{Color, Modifier, Style};
use tempfile::TempDir;

use super::harness::{Harness, appearance};
use crate::config::Appearance;
use crate::model::{ErrorKind, Result};
use crate::tui::appearance::{Keymap, Lookup, Theme};
use crate::tui::command::{Command, Scope};

/// Loads the first of the files, which are saved as `kind/NAME.toml`.
fn load<T>(kind: &str, files: &[(&str, &str)], load: fn(&Appearance) -> Result<T>) -> Result<T> {
    let folder = TempDir::new().unwrap();
    std::fs::create_dir(folder.path().join(kind)).unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(kind).join(format!("{name}.toml")), text).unwrap();
    }
    let name = files[0].0.to_uppercase();
    load(&Appearance { theme: name.clone(), keymap: name, folder: folder.path().into(), ..appearance() })
}

fn theme(files: &[(&str, &str)]) -> Result<Theme> {
    load("themes", files, Theme::load)
}

fn keymap(text: &str) -> Result<Keymap> {
    load("keymaps", &[("mine", text)], Keymap::load)
}

fn built_in(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().into()).collect()
}

fn contrast(a: Color, b: Color) -> f64 {
    let [a, b] = [a, b].map(|colour| {
        let Color::Rgb(red, green, blue) = colour else { panic!("{colour} is not a fixed colour") };
        let linear = |value: u8| ((f64::from(value) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05
    });
    a.max(b) / a.min(b)
}

#[test]
fn every_shipped_theme_loads_and_can_be_read() {
    for name in built_in("themes").into_iter().filter(|name| name != "default") {
        let theme = Theme::load(&Appearance { theme: name.clone(), ..appearance() }).unwrap();
        for style in [theme.text, theme.muted, theme.accent, theme.marked, theme.good, theme.warning, theme.bad] {
            for (style, least) in [(theme.text.patch(style), 4.0), (theme.text.patch(style).patch(theme.selected), 3.0)]
            {
                assert!(contrast(style.fg.unwrap(), style.bg.unwrap()) >= least, "{name}: {style:?}");
            }
        }
    }
}

#[test]
fn a_theme_patches_its_namesake_or_what_it_extends() {
    let dark = theme(&[("dark", "[palette]\nBad = '#FF0000'")]).unwrap();
    assert_eq!((dark.bad.fg, dark.text.bg), (Some(Color::Rgb(255, 0, 0)), Some(Color::Rgb(0x14, 0x17, 0x1c))));
    let mine = theme(&[
        ("mine", "extends = 'Base'\n[styles]\ngood = 'Bold Light-Blue on 17'"),
        ("base", "styles.bad = 'dim'"),
    ])
    .unwrap();
    assert_eq!(mine.good, Style::new().bold().light_blue().bg(Color::Indexed(17)));
    assert_eq!((mine.bad, mine.warning), (Style::new().dim(), Style::new().yellow()));
}

#[test]
fn files_read_the_same_however_they_are_saved() {
    let saved = |text: &str| format!("\u{feff}\r\n{}  \r\n", text.replace('\n', " \r\n\r\n"));
    let text = "extends = 'light'\n[styles]\nkey = 'bad'";
    assert_eq!(theme(&[("mine", &saved(text))]).unwrap(), theme(&[("mine", text)]).unwrap());
    let keys = keymap(&saved("[keys]\nPage_Up = ['Ctrl-U', 'PageUp', 'alt-V', 'B']")).unwrap();
    assert_eq!(keys.labels(Command::PageUp).collect::<Vec<_>>(), ["ctrl-u", "pageup", "alt-V", "B"]);
}

#[test]
fn a_bad_file_names_its_line_and_cause() {
    let themes = [
        ("[styles]\n\nbad = 'rde'", "line 3: 'rde' is not a colour"),
        ("[styles]\nwarnig = 'red'", "line 2: 'warnig' is not a style; did you mean 'warning'?"),
        ("[styles]\nbad = 'red blue'", "line 2: 'blue' follows a colour"),
        ("[palette]\nink = '#12'", "line 2: '#12' is not a colour"),
        ("\nextends = 'nord'", "line 2: there is no theme named 'nord'"),
        ("extends = 'mine'", "line 1: 'mine' leads back to this file"),
        ("[colours]", "line 1: unknown field `colours`"),
    ];
    let keymaps = [
        ("[keys]\nrebot = 'r'", "line 2: 'rebot' is not a command; did you mean 'reboot'?"),
        ("[keys]\ntop = 'gg'", "line 2: 'gg' is not a key"),
        ("[keys]\nguests = 2", "line 2: a key goes in quotes"),
        ("[keys]\ntop = 'z z'\nstart = 'z'", "line 3: 'z' clashes with 'z z', which this file gives to top"),
        ("[keys]\nback = 'b'", "line 2: back is left without a key that works in a text field"),
        ("[keys]\nopen = 'o'", "line 2: open is left without a key that works in a text field, such as enter"),
    ];
    let themes = themes.map(|(text, cause)| (theme(&[("mine", text)]).unwrap_err(), cause));
    for (fault, cause) in themes.into_iter().chain(keymaps.map(|(text, cause)| (keymap(text).unwrap_err(), cause))) {
        assert_eq!(fault.kind, ErrorKind::Usage);
        assert!(fault.message.contains(&format!("mine.toml, {cause}")), "{fault}");
    }
}

#[test]
fn a_binding_takes_its_key_only_where_the_scopes_meet() {
    let keys = keymap("[keys]\nmark = ['y', 'a']").unwrap();
    let lookup = |scope, key: &str| keys.lookup(scope, &[key.parse().unwrap()]);
    assert_eq!(
        [lookup(Scope::List, "y"), lookup(Scope::Plan, "y")],
        [Command::Mark, Command::Run].map(Lookup::Command)
    );
    assert_eq!((keys.label(Command::Actions), lookup(Scope::List, "space")), (None, Lookup::Unbound));
}

#[test]
fn no_shipped_keymap_takes_away_a_command_s_last_key() {
    let default = Keymap::load(&appearance()).unwrap();
    for name in built_in("keymaps") {
        let keys = Keymap::load(&Appearance { keymap: name.clone(), ..appearance() }).unwrap();
        for entry in crate::tui::command::table() {
            assert_eq!(
                keys.label(entry.command).is_some(),
                default.label(entry.command).is_some(),
                "{name}: {}",
                entry.id
            );
        }
    }
}

#[test]
fn without_colour_the_selection_is_still_shown() {
    let frame = Harness::looking(&Appearance { colour: false, theme: "dark".into(), ..appearance() }).keys("2").frame();
    assert!(frame.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    assert_eq!([4, 5].map(|row| frame[(9, row)].modifier.contains(Modifier::REVERSED)), [true, false]);
}

#[test]
fn a_full_colour_theme_paints_every_cell() {
    let mut console = Harness::looking(&Appearance { theme: "light".into(), ..appearance() });
    for keys in ["1", "s", "a", "esc enter"] {
        let frame = console.keys(keys).frame();
        // The second half of a wide character is not drawn.
        let bare = frame
            .content
            .windows(2)
            .filter(|pair| pair[1].bg == Color::Reset && crate::tui::widgets::width(pair[0].symbol()) < 2);
        assert_eq!(bare.count(), 0, "after {keys}");
    }
}

#[test]
fn the_files_in_the_manual_load() {
    let blocks = include_str!("../../../docs/console.md").split("```toml").skip(1);
    let blocks: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    assert_eq!(theme(&[("mine", blocks[0])]).unwrap().selected.bg, Some(Color::Rgb(0xff, 0x87, 0)));
    assert_eq!(keymap(blocks[1]).unwrap().labels(Command::Top).next().unwrap(), "g g");
}
