//! A command that is spelt by hand does not name its cluster. `src/model/values/printed_command.rs` builds them all.

use regex::Regex;

use super::{files_below, product_files, read};

/// Where they are built, and where the page on commands is written.
const EXEMPT: [&str; 2] = ["src/model/values/printed_command.rs", "src/cli/commands_page.rs"];

/// The lines that spell a command of ours or of virsh.
fn spelt_by_hand(source: &str) -> Vec<&str> {
    static PATTERN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let manual = read("docs/commands.md");
        let verbs: Vec<_> = manual.lines().filter_map(|line| line.strip_prefix("## ")?.split(' ').next()).collect();
        let ours = format!(r"\bpvedeck (--|({})\b)|`pvedeck[ `]|: pvedeck ?\{{", verbs.join("|"));
        Regex::new(&format!(r#"{ours}|(`|"|: |[Rr]un )virsh [-a-z{{]|ShellCommand::new\("(pvedeck|virsh)"#)).unwrap()
    });
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    // A token's comment on the server says which command made it.
    let is_printed = |line: &&str| !line.trim_start().starts_with("//") && !line.contains("\"made by pvedeck login\"");
    code.lines().filter(is_printed).filter(|line| PATTERN.is_match(line)).collect()
}

#[test]
fn no_source_file_spells_a_command_by_hand() {
    let mut found = Vec::new();
    for file in product_files().into_iter().chain(files_below("src/doctor/explain/catalogue")) {
        if !EXEMPT.iter().any(|exempt| file.ends_with(exempt)) {
            found.extend(spelt_by_hand(&read(&file)).iter().map(|line| format!("{}: {}", file.display(), line.trim())));
        }
    }
    assert!(found.is_empty(), "build these with `SourceId::command` or `virsh`:\n{}", found.join("\n"));
}

#[test]
fn a_command_is_found_however_it_is_spelt() {
    let wrong = [
        r#"format!("Start it: pvedeck start {vmid}")"#,
        r#""first run `pvedeck snapshot delete`""#,
        r#"format!("`pvedeck {verb}`")"#,
        r#"ShellCommand::new("pvedeck").arg("set")"#,
        r#"remedy = "Run `virsh net-start <network>`.""#,
    ];
    for line in wrong {
        assert_eq!(spelt_by_hand(line), [line]);
    }
    assert!(spelt_by_hand(r#""pvedeck follows no redirect""#).is_empty());
}
