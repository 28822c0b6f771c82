use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::config::TomlFile;
use crate::model::{Error, Result, escaped, listed, nearest};

const BASE: &str = "default";

/// A kind of file that is built in and can be patched.
pub trait Patch: DeserializeOwned {
    const NOUN: &'static str;
    const BUILT_IN: &'static [(&'static str, &'static str)];

    fn extends(&self) -> Option<&Spanned<String>>;
}

pub struct Layer<T> {
    pub file: TomlFile,
    pub patch: T,
}

/// The files that make up `name`, from the base to the last patch.
pub fn load<T: Patch>(folder: &Path, name: &str) -> Result<Vec<Layer<T>>> {
    let folder = folder.join(format!("{}s", T::NOUN));
    let mut own = users_files(&folder);
    let mut built_in = T::BUILT_IN.to_vec();
    let mut known: Vec<String> = built_in.iter().map(|(name, _)| name.to_string()).collect();
    known.extend(own.keys().filter(|name| !built_in.iter().any(|(built_in, _)| built_in == name)).cloned());
    let mut layers: Vec<Layer<T>> = Vec::new();
    let mut name = normalise(name);
    loop {
        // Each file is used once, so a file that extends its own name gets the built-in, and a circle ends.
        let file = match (own.remove(&name), built_in.iter().position(|(known, _)| *known == name)) {
            (Some(path), _) => TomlFile::read(&path)?,
            (None, Some(index)) => {
                // A built-in file extends only other built-in files.
                own.clear();
                TomlFile::from_text(&name, built_in.remove(index).1)
            }
            (None, None) => return Err(missing(&name, &known, &folder, layers.last())),
        };
        let patch: T = file.parse()?;
        let parent = match patch.extends() {
            Some(parent) => Some(normalise(parent.get_ref())),
            None if built_in.iter().any(|(known, _)| *known == name) => Some(name),
            None => (name != BASE).then(|| BASE.into()),
        };
        layers.push(Layer { file, patch });
        let Some(parent) = parent else { break };
        name = parent;
    }
    layers.reverse();
    Ok(layers)
}

/// A name as it is compared: `Page_Up` is `page-up`.
pub fn normalise(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

/// Says that `name` is not one of `known`, and what may have been meant.
pub fn unknown<'a>(name: &str, noun: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match nearest(name, known.clone()) {
        Some(near) => format!("'{name}' is not a {noun}; did you mean '{near}'?"),
        None => format!("'{name}' is not a {noun}; there are {}", listed(known)),
    }
}

fn users_files(folder: &Path) -> BTreeMap<String, PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")))
        .filter_map(|path| Some((normalise(path.file_stem()?.to_str()?), path)))
        .collect()
}

fn missing<T: Patch>(name: &str, known: &[String], folder: &Path, child: Option<&Layer<T>>) -> Error {
    let cause = match known.iter().any(|known| known == name) {
        true => format!("'{name}' leads back to this file"),
        false => format!("there is no {} named '{name}'; there are {}", T::NOUN, listed(known)),
    };
    match child {
        Some(child) => child.file.fault(child.patch.extends().map(Spanned::span).unwrap_or_default(), &cause),
        None => Error::usage(escaped(cause)).hint(format!("Your own go in {}.", escaped(folder.to_string_lossy()))),
    }
}
