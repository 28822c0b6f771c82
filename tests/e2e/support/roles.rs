//! The roles that the manual tells its reader to make.

use pvedeck::sim::Version;

const MANUAL: &str = include_str!("../../../docs/connecting.md");

/// What the manual's `pveum role` commands grant on this release. A comment limits a command to one release.
pub fn documented_role(role: &str, release: Version) -> Vec<String> {
    let manual = MANUAL.replace("\\\n", "");
    let mut privileges = Vec::new();
    for line in manual.lines().filter(|line| line.starts_with("pveum role ")) {
        let only = line.split_once("# on ").map(|(_, release)| release.parse::<Version>().unwrap());
        let words = shlex::split(line).unwrap();
        if words[3] == role && only.is_none_or(|only| only == release) {
            let list = words.iter().skip_while(|word| *word != "--privs").nth(1).unwrap();
            privileges.extend(list.split_whitespace().map(String::from));
        }
    }
    privileges
}
