//! A config as the text that is edited by hand.

use std::collections::BTreeMap;

use super::keys::{is_managed, plain};
use crate::model::{Text, escaped};

/// These have a line of the text for each line of their value.
const MANY_LINES: [&str; 2] = ["description", "sshkeys"];

const GUIDE: &str = "\
# Change, add or remove lines. You will see a diff before anything is applied.
# Lines that begin with # are ignored. Repeat `description` or `sshkeys` for more lines.
";

pub fn write<'a>(config: impl Iterator<Item = (&'a str, &'a Text)>) -> String {
    let (mut editable, mut managed) = (String::new(), String::new());
    for (key, value) in config {
        for line in plain(key, value.raw()).lines() {
            let (key, line) = (escaped(key), line.split('\t').map(escaped).collect::<Vec<_>>().join("\t"));
            match is_managed(&key) {
                true => managed += &format!("# {key}: {line}\n"),
                false => editable += &format!("{key}: {line}\n"),
            }
        }
    }
    let heading = if managed.is_empty() { "" } else { "\n# Kept by Proxmox, and not edited here:\n" };
    format!("{GUIDE}\n{editable}{heading}{managed}")
}

/// The decoded value of each key. Errors never quote a value, which may be a password.
pub fn read(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut values = BTreeMap::<String, String>::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (index, line) in text.split(['\r', '\n']).map(str::trim).enumerate() {
        let fault = |why: String| Err(format!("line {}: {why}", index + 1));
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let Some((key, value)) = line.split_once(':').filter(|(key, _)| is_key(key.trim_end())) else {
            return fault("it must read `key: value`".into());
        };
        let key = key.trim_end().to_lowercase();
        let has_many = MANY_LINES.contains(&key.as_str());
        // Notes are Markdown, in which indentation counts.
        let value = if has_many { value.strip_prefix(' ').unwrap_or(value) } else { value.trim() };
        match values.get_mut(&key) {
            _ if is_managed(&key) => return fault(format!("{key} is managed by Proxmox, and cannot be edited here")),
            _ if ["delete", "revert", "force", "skiplock", "node", "vmid"].contains(&key.as_str()) => {
                return fault(format!("{key} is not a setting"));
            }
            Some(so_far) if has_many => *so_far += &format!("\n{value}"),
            Some(_) => return fault(format!("{key} is given twice")),
            None => drop(values.insert(key, value.into())),
        }
    }
    if values.is_empty() { Err("it is empty".into()) } else { Ok(values) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{Parser, accepted, assert_drawable, text, try_mangled};

    #[test]
    fn what_is_written_reads_back_however_it_is_saved() {
        let config =
            [("cores", "2"), ("description", "# Title\n\n  a: b\n"), ("sshkeys", "a%20b%0Ac"), ("unused0", "x:y")];
        let config = config.map(|(key, value)| (key, Text::from(value)));
        let text = write(config.iter().map(|(key, value)| (*key, value)));
        let expected = [("cores", "2"), ("description", "# Title\n\n  a: b"), ("sshkeys", "a b\nc")];
        let expected = BTreeMap::from(expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let windows = format!("\u{feff}{}", text.replace('\n', " \r\n\r\n").replace("cores:", " Cores :"));
        assert_eq!([read(&text), read(&windows), read(&text.replace('\n', "\r"))].to_vec(), vec![Ok(expected); 3]);
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, why) in [
            ("a: 1\nA: 2", "line 2: a is given twice"),
            ("\ncipassword hunter2", "line 2: it must read `key: value`"),
            ("delete: unused0", "line 1: delete is not a setting"),
            ("# a: 1\n", "it is empty"),
        ] {
            assert_eq!(read(text), Err(why.into()));
        }
    }

    const PARSERS: &[Parser] = &[Parser {
        name: "edited-config",
        samples: &[b"# a\ncores: 2\r\nNet0 : virtio,tag=5\ndescription: # Title\ndescription:\ndescription:   a\tb\nsshkeys: a b"],
        check: any_document,
    }];

    /// What was saved, shown and saved again unchanged, loses no key, and no value that can be shown as it is.
    fn any_document(bytes: &[u8]) {
        let Some(mut saved) = accepted(read(&text(bytes))) else { return };
        saved.retain(|_, value| !value.trim().is_empty());
        let stored = |key: &str, value: &str| match key {
            "sshkeys" => Text::from(super::super::keys::encoded_keys(&[value.to_owned()])),
            _ => Text::from(value),
        };
        let config: Vec<_> = saved.iter().map(|(key, value)| (key.as_str(), stored(key, value))).collect();
        let written = write(config.iter().map(|(key, value)| (*key, value)));
        assert_drawable(written.replace('\t', " "));
        let again = read(&written).unwrap_or_default();
        assert!(again.keys().eq(saved.keys()));
        for (key, value) in saved.iter().filter(|(_, value)| value.lines().all(|line| escaped(line) == line)) {
            assert_eq!(again[key], value.trim_end());
        }
    }

    #[test]
    fn mangled_documents() {
        try_mangled(PARSERS);
    }
}
