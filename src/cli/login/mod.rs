//! `pvedeck login`: find the server, settle trust, test the login, save a profile.

mod credentials;
mod daemon;
mod on_node;
mod trust;

use std::sync::Arc;

use super::args::LoginArguments;
use super::ask::{self, TerminalPrompter};
use super::prelude::*;
use crate::config::{Environment, NewProfile, Profile, SecretSource, Settings, save_profile};
use crate::model::{ShellCommand, command_without_cluster, withhold_from_programs};
use crate::net::{DaemonAddress, ShellAccess, api_roots};
use crate::service;

/// Returns the profile that was tested.
pub async fn login(
    arguments: &LoginArguments,
    global: &Global,
    environment: &Environment,
    settings: &Settings,
) -> Result<Profile> {
    let flags = global.flags()?;
    let given_name = arguments.name.clone().or(flags.profiles.first().cloned()).map(checked_name).transpose()?;
    let given_address = arguments.address.as_deref().or(flags.url.as_deref()).or(environment.get("PVEDECK_URL"));
    withhold_from_programs(arguments.secret_source().as_ref().and_then(SecretSource::variable));
    let has_login = arguments.user.is_some() || credentials::given(arguments, environment)?.is_some();
    let own_node = on_node::detect(given_address).filter(|node| !has_login && node.is_accepted(global));

    let pasted = match (given_address, &own_node) {
        (Some(address), _) => address.to_owned(),
        (None, Some(_)) => on_node::ADDRESS.into(),
        (None, None) => ask::line("Address of a node (a host, or the URL from your browser):").ok_or_else(|| {
            Error::usage("no address was given").hint(format!("Run: {}", command_without_cluster("login ADDRESS")))
        })?,
    };
    if DaemonAddress::is_meant(&pasted) {
        return daemon::login(&pasted, given_name, global, settings).await;
    }
    let roots = api_roots(&pasted).map_err(Error::usage)?;
    // A variable that `--secret-env` names is the user's choice for this cluster.
    let environment = &match arguments.secret_source() {
        Some(_) => environment.clone(),
        None => environment.for_address(&roots, settings),
    };
    let given_trust = flags.trust().map_or_else(|| environment.trust(), |trust| Ok(Some(trust)))?;
    let (address, trust) = trust::settle(&roots, given_trust, own_node.is_some()).await?;
    let host = own_node.as_ref().map_or(address.host_str().unwrap_or_default(), |node| &node.name);
    let name = given_name.map_or_else(|| choose_name(host, global), Ok)?;
    confirm_replacing(&name, global, settings)?;

    let credentials = match (&own_node, credentials::given(arguments, environment)?) {
        (Some(node), _) => node.make_token().await?,
        (None, Some(credentials)) => credentials,
        (None, None) => credentials::ask_for(arguments, environment)?,
    };
    let shell = ShellAccess {
        // The nodes of a cluster trust each other's root.
        ssh_user: arguments.ssh_user.clone().or(own_node.as_ref().map(|_| "root".into())),
        local_node: own_node.map(|node| node.name),
        ..ShellAccess::default()
    };
    let profile = Profile {
        trust: trust.clone(),
        read_only: flags.read_only,
        shell: shell.clone(),
        ..settings.applied_to(Profile::new(&name, vec![address.clone()], credentials.clone()))
    };
    let inventory = test(profile.clone()).await?;
    if !global.dry_run {
        let new = NewProfile {
            name,
            address,
            credentials,
            secret: arguments.secret_source(),
            trust,
            read_only: flags.read_only,
            shell,
        };
        tell_saved(&new, save_profile(settings, &new)?.as_ref(), settings, global);
    }
    tell_json(&profile, &inventory, global, settings);
    Ok(profile)
}

fn confirm_replacing(name: &str, global: &Global, settings: &Settings) -> Result<()> {
    if settings.has_profile(name)
        && !global.yes
        && !global.dry_run
        && !ask::confirm(&format!("Replace the login of profile '{name}'?"))
    {
        return Err(Error::refused(format!("there is already a profile '{name}'"))
            .hint("Give --name for another, or --yes to replace it."));
    }
    Ok(())
}

fn tell_json(profile: &Profile, inventory: &Inventory, global: &Global, settings: &Settings) {
    if global.output == Format::Json {
        let (login, saved) = (&inventory.login, (!global.dry_run).then(|| settings.path.to_string_lossy()));
        output::json(
            &json!({"id": profile.id, "source": profile.id, "user": login.user, "version": login.version, "config": saved}),
        );
    }
}

pub async fn test(profile: Profile) -> Result<Inventory> {
    let source = service::open(profile, Arc::new(TerminalPrompter))?;
    let inventory = waiting("Logging in", source.inventory()).await?;
    let (nodes, guests) = (counted(inventory.nodes.len(), "node"), counted(inventory.guests.len(), "guest"));
    remark(format_args!(
        "Logged in to {} {} as {}: {nodes}, {guests}.",
        inventory.login.product, inventory.login.version, inventory.login.user
    ));
    inventory.notices.iter().for_each(warn);
    Ok(inventory)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn checked_name(name: String) -> Result<String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_name_character);
    if is_valid {
        Ok(name)
    } else {
        Err(Error::usage("a profile's name has letters, digits, '-', '_' and '.', and starts with a letter or digit"))
    }
}

fn choose_name(host: &str, global: &Global) -> Result<String> {
    let short = if host.starts_with(char::is_alphabetic) { host.split('.').next().unwrap_or(host) } else { host };
    let suggested = short.replace(|c| !is_name_character(c), "-").trim_matches('-').to_owned();
    loop {
        let typed = if global.yes { None } else { ask::line(&format!("Name for this profile [{suggested}]:")) };
        match typed.filter(|name| !name.is_empty()).map(checked_name) {
            Some(Err(why)) => remark(why),
            Some(name) => return name,
            None => return checked_name(suggested),
        }
    }
}

fn tell_saved(profile: &NewProfile, secret: Option<&SecretSource>, settings: &Settings, global: &Global) {
    let path = |path: &std::path::Path| escaped(path.to_string_lossy());
    let kept = match secret {
        Some(SecretSource::File(file)) => format!("Its secret is in {}.", path(&settings.appearance.folder.join(file))),
        Some(_) => "Its secret is not stored.".into(),
        None => "The password is not stored: it is asked for, or read from PVEDECK_PASSWORD.".into(),
    };
    let config = settings.config_flag(&Environment::of_process()).into_iter().flatten();
    let open = config.fold(command_without_cluster("").option("profile", &profile.name), ShellCommand::arg);
    let text =
        format!("Saved profile '{}' in {}.\n{kept}\nOpen the console with: {open}", profile.name, path(&settings.path));
    if global.output != Format::Json { _ = say(text) } else { remark(text) }
}
