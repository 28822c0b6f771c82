use std::io::Write;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use toml_edit::{DocumentMut, Item, Table, value};
use url::Url;

use super::settings::FORMAT;
use super::{Credentials, SecretSource, Settings, TomlFile};
use crate::model::{Error, Result, escaped};
use crate::net::{ShellAccess, Trust};

/// A login that has been tested, to be written to the config file.
pub struct NewProfile {
    /// Letters, digits, `-`, `_` and `.`: it also names the secret's file.
    pub name: String,
    pub address: Url,
    pub credentials: Credentials,
    /// Where the user keeps the secret. Otherwise a token's goes to a file of ours, and a password is not kept.
    pub secret: Option<SecretSource>,
    pub trust: Trust,
    pub read_only: bool,
    pub shell: ShellAccess,
}

const LOGIN_KEYS: [&str; 8] =
    ["token", "user", "secret_env", "secret_command", "secret_file", "fingerprint", "ca_file", "insecure"];

/// Adds the profile, or replaces the address, login and trust of one with its name. All else in the file stays.
pub fn save_profile(settings: &Settings, profile: &NewProfile) -> Result<Option<SecretSource>> {
    let secret = match (&profile.secret, &profile.credentials) {
        (Some(source), _) => Some(source.clone()),
        (None, Credentials::Token(token)) => {
            Some(store_secret(&settings.appearance.folder, &profile.name, &token.secret)?)
        }
        (None, Credentials::Password { .. }) => None,
    };
    let mut keys = keys_of(profile, secret.as_ref());
    // A list that has this address keeps its other ones.
    if settings.profiles.iter().any(|saved| saved.name == profile.name && saved.addresses.contains(&profile.address)) {
        keys.remove("url");
    }
    write_profile(settings, &profile.name, keys)?;
    Ok(secret)
}

/// Prevents two concurrent logins from overwriting each other's profile. The file itself is replaced, so its folder is
/// locked instead.
/// A failure is ignored: either the write will report the cause, or the filesystem has no locks.
fn wait_turn(file: &Path) -> Option<std::fs::File> {
    let folder = std::path::absolute(file).ok()?.parent()?.to_owned();
    std::fs::create_dir_all(&folder).ok()?;
    std::fs::File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

/// A libvirt host has no login to keep.
pub fn save_daemon_profile(settings: &Settings, name: &str, address: &Url, read_only: bool) -> Result<()> {
    let mut keys = Table::new();
    keys["url"] = value(address.as_str());
    if read_only {
        keys["read_only"] = value(true);
    }
    write_profile(settings, name, keys)
}

fn write_profile(settings: &Settings, name: &str, keys: Table) -> Result<()> {
    let path = &settings.path;
    let _turn = wait_turn(path);
    let text = if path.exists() { TomlFile::read(path)?.text().into() } else { format!("version = {FORMAT}\n") };
    let mut document: DocumentMut =
        text.parse().map_err(|_| Error::usage("the config file is no longer valid TOML"))?;
    if settings.default_profile.is_none() {
        // A second profile must not change what plain `pvedeck` connects to.
        let first = settings.profiles.first().map_or(name, |first| &first.name);
        document["default_profile"] = value(first);
    }
    let mut profiles = Table::new();
    profiles.set_implicit(true);
    let profiles = document.entry("profiles").or_insert(profiles.into());
    // An inline table silently drops a standard table that is inserted into it.
    let blank = if profiles.is_inline_table() { value(toml_edit::InlineTable::new()) } else { Table::new().into() };
    merge(profiles[name].or_insert(blank), keys);
    write_privately(path, &document.to_string())
}

/// Writes the keys into the table, where the comments around those that stay are kept.
fn merge(table: &mut Item, keys: Table) {
    if let Some(table) = table.as_table_like_mut() {
        LOGIN_KEYS.iter().filter(|key| !keys.contains_key(key)).for_each(|key| drop(table.remove(key)));
    }
    for (key, mut item) in keys {
        if let (Some(old), Some(new)) = (table.get(&key).and_then(Item::as_value), item.as_value_mut()) {
            *new.decor_mut() = old.decor().clone();
        }
        table[key.as_str()] = item;
    }
}

fn keys_of(profile: &NewProfile, secret: Option<&SecretSource>) -> Table {
    let mut table = Table::new();
    let path = |path: &Path| value(path.to_string_lossy().as_ref());
    let address = &profile.address;
    let (host, port) = (address.host_str().unwrap_or_default(), address.port_or_known_default().unwrap_or(443));
    let prefix = address.path().trim_end_matches("/api2/json");
    table["url"] = value(format!("{}://{host}:{port}{prefix}", address.scheme()));
    let login_key = if matches!(profile.credentials, Credentials::Token(_)) { "token" } else { "user" };
    table[login_key] = value(profile.credentials.identity());
    match secret {
        Some(SecretSource::Variable(name)) => table["secret_env"] = value(name),
        Some(SecretSource::Command(line)) => table["secret_command"] = value(line),
        Some(SecretSource::File(file)) => table["secret_file"] = path(file),
        None => {}
    }
    match &profile.trust {
        Trust::SystemRoots => {}
        Trust::CaFile(file) => table["ca_file"] = path(&std::path::absolute(file).unwrap_or(file.clone())),
        Trust::Pinned(pins) if pins.len() == 1 => table["fingerprint"] = value(pins[0].to_string()),
        Trust::Pinned(pins) => {
            table["fingerprint"] = value(toml_edit::Array::from_iter(pins.iter().map(|pin| pin.to_string())))
        }
        Trust::Insecure => table["insecure"] = value(true),
    }
    if profile.read_only {
        table["read_only"] = value(true);
    }
    for (key, name) in [("local_node", &profile.shell.local_node), ("ssh_user", &profile.shell.ssh_user)] {
        name.iter().for_each(|name| table[key] = value(name));
    }
    table
}

fn store_secret(folder: &Path, profile: &str, secret: &SecretString) -> Result<SecretSource> {
    let file = PathBuf::from(format!("secrets/{profile}"));
    write_privately(&folder.join(&file), &format!("{}\n", secret.expose_secret()))?;
    Ok(SecretSource::File(file))
}

/// Replaces the file atomically, with mode 0600. If the path is a symbolic link, the link is kept.
fn write_privately(path: &Path, text: &str) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(|why| Error::failed(format!("cannot write {}: {why}", escaped(path.to_string_lossy()))))
}

#[cfg(test)]
mod tests {
    use super::super::Environment;
    use super::*;

    #[test]
    fn a_profile_is_added_beside_inline_ones() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        std::fs::write(&path, "profiles = { own = { url = \"qemu:///session\" } }\n").unwrap();
        let load = || Settings::load(Some(&path), true, &Environment::default()).unwrap();
        save_daemon_profile(&load(), "host", &"qemu:///system".parse().unwrap(), false).unwrap();
        assert_eq!(load().profile_names(), "host, own");
    }
}
