//! The direction of imports, as `docs/architecture.md` draws it.

use std::path::Path;

use regex::Regex;

use super::{product_files, read};

/// Each module, and what it may import beside `model` and `text_file`.
const LAYERS: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("text_file", &[]),
    ("net", &[]),
    ("plan", &[]),
    ("doctor", &[]),
    ("config", &["net"]),
    ("system", &["net", "plan"]),
    ("provision", &["config", "net", "plan", "system"]),
    ("proxmox", &["config", "doctor", "provision", "net", "plan", "system"]),
    ("libvirt", &["config", "doctor", "provision", "net", "plan", "system"]),
    ("service", &["config", "doctor", "libvirt", "net", "plan", "proxmox", "system"]),
    ("cli", &["config", "net", "service"]),
    ("tui", &["config", "service"]),
    ("api", &["cli", "config", "service"]),
    ("app", &["cli", "config", "net", "service", "sim", "tui"]),
];

/// Crates that only these modules may know.
const CONFINED: &[(&str, &[&str])] =
    &[("ratatui", &["tui"]), ("clap", &["cli"]), ("reqwest", &["net", "proxmox", "sim"]), ("roxmltree", &["libvirt"])];

fn faults(file: &Path, source: &str) -> Vec<String> {
    let parts: Vec<_> = file.iter().skip(1).map(|part| part.to_str().unwrap().trim_end_matches(".rs")).collect();
    let (module, depth) = (parts[0], parts.iter().filter(|part| **part != "mod").count());
    let may_import = |other: &str| match LAYERS.iter().find(|(name, _)| *name == module) {
        Some((_, below)) => ["model", "text_file"].contains(&other) || below.contains(&other),
        None => false,
    };
    // A file's own tests may use whatever helps them, such as the simulator.
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let to_root = Regex::new(&format!(r"(?:\bcrate::|[^:](?:super::){{{depth}}})(\w+|\{{)")).unwrap();
    let imported = to_root.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    let upward = imported.filter(|other| ![module, "generated"].contains(other) && !may_import(other));
    let strays =
        CONFINED.iter().filter(|(name, homes)| !homes.contains(&module) && code.contains(&format!("{name}::")));
    upward.chain(strays.map(|(name, _)| *name)).map(|other| format!("{} imports {other}", file.display())).collect()
}

#[test]
fn every_import_points_downward() {
    let found: Vec<_> = product_files().iter().flat_map(|file| faults(file, &read(file))).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn an_import_against_the_arrows_is_found_however_it_is_spelt() {
    let wrong = [
        ("src/proxmox/ops/start.rs", "use crate::libvirt::Client;"),
        ("src/model/guest.rs", "use super::super::tui::App;"),
        ("src/plan/mod.rs", "use super::service;"),
        ("src/doctor/board.rs", "use crate::{model, tui};"),
        ("src/sim/http.rs", "let size = crate::model::Size(1);"),
        ("src/cli/list.rs", "use ratatui::text::Line;"),
    ];
    for (file, source) in wrong {
        assert_eq!(faults(Path::new(file), source).len(), 1, "{file}: {source}");
    }
}

#[test]
fn only_a_program_starts_a_process_so_that_none_inherits_a_secret() {
    let starts =
        Regex::new(r"process::Command::new|use (std|tokio)::process::(\{[^}]*)?\bCommand\b|open::(that|with)").unwrap();
    let mut files = product_files();
    files.retain(|file| starts.is_match(read(file).split("#[cfg(test)]\nmod tests {").next().unwrap()));
    assert_eq!(files, [Path::new("src/model/program.rs")]);
}
