//! Completions, man pages and schemas.

use std::process::Command;

use super::{files_below, root};
use crate::support::Lab;

#[test]
fn completions_and_man_pages_know_the_commands_that_help_only_groups() {
    let lab = Lab::new();
    lab.file(".config/pvedeck/config.toml", "broken, and not needed");
    for shell in ["bash", "zsh", "fish"] {
        lab.unconfigured(&format!("completions {shell}")).run().exits(0).says("import-disk").says("rollback");
    }
    lab.unconfigured("man").run().exits(0).says(".TH pvedeck 1").says(r"pvedeck\-import\-disk(1)");
    lab.unconfigured("man --to pages").run().exits(0);
    assert!(lab.home.path().join("pages/pvedeck-snapshot-create.1").exists());
    lab.unconfigured("man --to pages/pvedeck.1").run().exits(1).says("cannot write to pages/pvedeck.1");
}

#[test]
#[ignore = "needs check-jsonschema, an independent validator, in PVEDECK_TEST_VALIDATOR"]
fn the_schemas_take_the_examples_and_refuse_a_slip() {
    let (lab, validator) = (Lab::new(), std::env::var("PVEDECK_TEST_VALIDATOR").unwrap());
    for (kind, ending, slip) in
        [("config", "toml", "mouse = 'no'"), ("spec", "yaml", "{name: a, image: b, memroy: 2G}")]
    {
        let schema = lab.file("schema.json", lab.unconfigured(&format!("schema {kind}")).run().exits(0).stdout);
        let is_valid = |text: &str| {
            let file = lab.file(&format!("sample.{ending}"), text);
            Command::new(&validator).arg("--schemafile").args([&schema, &file]).status().unwrap().success()
        };
        let mut examples = files_below("examples");
        examples.retain(|file| file.extension().is_some_and(|found| found == ending));
        for example in &examples {
            let text = std::fs::read_to_string(root().join(example)).unwrap();
            assert!(text.split("\n---\n").all(is_valid), "{}", example.display());
        }
        assert!(!examples.is_empty() && !is_valid(slip));
    }
}
