//! Saves a libvirt host, which needs neither a login nor a certificate.

use super::{choose_name, confirm_replacing, tell_json, test};
use crate::cli::prelude::*;
use crate::config::{Profile, Settings, save_daemon_profile};
use crate::net::DaemonAddress;

pub async fn login(uri: &str, name: Option<String>, global: &Global, settings: &Settings) -> Result<Profile> {
    let (address, read_only): (DaemonAddress, _) = (uri.parse().map_err(Error::usage)?, global.flags()?.read_only);
    let name = name.map_or_else(|| choose_name(address.name(), global), Ok)?;
    confirm_replacing(&name, global, settings)?;
    let profile = Profile { read_only, ..settings.applied_to(Profile::new(&name, vec![address.url.clone()], None)) };
    let inventory = test(profile.clone()).await?;
    if !global.dry_run {
        save_daemon_profile(settings, &name, &address.url, read_only)?;
        remark(format_args!("Saved the profile '{name}' in {}.", escaped(settings.path.to_string_lossy())));
    }
    tell_json(&profile, &inventory, global, settings);
    Ok(profile)
}
