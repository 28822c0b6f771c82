use std::path::{Path, PathBuf};

use url::Url;

use super::environment::{Family, OTHERS, OURS};
use super::settings::SavedProfile;
use super::{Credentials, Environment, Profile, Settings, Token};
use crate::model::{Error, Result, Selection, command_without_cluster, escaped};
use crate::net::{DaemonAddress, Fingerprint, Trust, api_roots};

const LIBVIRT_URI: &str = "LIBVIRT_DEFAULT_URI";

/// What the command line says about where to connect.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub profiles: Vec<String>,
    pub all_profiles: bool,
    pub url: Option<String>,
    pub fingerprint: Option<Fingerprint>,
    pub ca_file: Option<PathBuf>,
    pub insecure: bool,
    pub read_only: bool,
}

impl Flags {
    pub fn trust(&self) -> Option<Trust> {
        let pinned = self.fingerprint.map(|pin| Trust::Pinned(vec![pin]));
        pinned.or(self.ca_file.clone().map(Trust::CaFile)).or(self.insecure.then_some(Trust::Insecure))
    }

    /// As they were given, since a printed command could not connect without them.
    fn trust_flags(&self) -> Option<Vec<String>> {
        let pinned = self.fingerprint.map(|pin| vec!["--fingerprint".into(), pin.to_string()]);
        let ca_file = self.ca_file.as_deref().map(|file| vec!["--ca-file".into(), absolute(file)]);
        pinned.or(ca_file).or(self.insecure.then(|| vec!["--insecure".into()]))
    }
}

impl Settings {
    /// Names this file in a printed command, unless every shell of this user would find it unasked.
    pub fn config_flag(&self, environment: &Environment) -> Option<Vec<String>> {
        let usual = environment.get("HOME").map(|home| Path::new(home).join(".config/pvedeck/config.toml"));
        let is_elsewhere = self.path.exists() && usual.is_none_or(|usual| usual != self.path);
        is_elsewhere.then(|| vec!["--config".into(), absolute(&self.path)])
    }
}

impl Environment {
    /// The pin in `PVEDECK_FINGERPRINT`.
    pub fn trust(&self) -> Result<Option<Trust>> {
        let pin = self.get("PVEDECK_FINGERPRINT").map(str::parse).transpose();
        let pin = pin.map_err(|why| Error::usage(format!("PVEDECK_FINGERPRINT: {why}")))?;
        Ok(pin.map(|pin| Trust::Pinned(vec![pin])))
    }
}

/// The clusters to connect to. Empty when nothing at all is configured.
pub fn select_profiles(flags: &Flags, environment: &Environment, settings: &Settings) -> Result<Vec<Profile>> {
    let layers = Layers { environment, settings };
    let mut profiles = match &flags.url {
        Some(_) if !flags.profiles.is_empty() || flags.all_profiles => {
            return Err(Error::usage(
                "--url and --profile exclude each other: a profile's login goes only to its own address",
            ));
        }
        Some(url) => vec![layers.at_address("--url", url)?],
        None if flags.all_profiles => {
            settings.profiles.iter().map(|saved| layers.saved(saved)).collect::<Result<_>>()?
        }
        None if flags.profiles.is_empty() => layers.without_flags()?.into_iter().collect(),
        None => flags.profiles.iter().map(|name| layers.saved(settings.profile(name)?)).collect::<Result<_>>()?,
    };
    let mut seen = std::collections::HashSet::new();
    profiles.retain(|profile| seen.insert(profile.id.clone()));
    for profile in &mut profiles {
        profile.trust = flags.trust().unwrap_or(profile.trust.clone());
        profile.read_only |= flags.read_only;
        profile
            .selection
            .flags
            .extend(flags.trust_flags().into_iter().chain(settings.config_flag(environment)).flatten());
        *profile = settings.applied_to(profile.clone());
    }
    Ok(profiles)
}

struct Layers<'a> {
    environment: &'a Environment,
    settings: &'a Settings,
}

impl Layers<'_> {
    fn without_flags(&self) -> Result<Option<Profile>> {
        let (environment, settings) = (self.environment, self.settings);
        if let Some(url) = environment.get(OURS.url) {
            return self.at_address(OURS.url, url).map(Some);
        }
        if let Some(name) = environment.get("PVEDECK_PROFILE").or(settings.default_profile.as_deref()) {
            return self.saved(settings.profile(name)?).map(Some);
        }
        match (&settings.profiles[..], environment.own_login_variable()) {
            ([], None) => {
                let of_proxmox = OTHERS.iter().find_map(|family| self.of_other_tool(family).transpose());
                of_proxmox
                    .or_else(|| environment.get(LIBVIRT_URI).map(|uri| self.at_daemon(LIBVIRT_URI, uri)))
                    .transpose()
            }
            ([], Some(name)) => {
                Err(Error::usage(format!("{name} is set, but no address is")).hint("Set PVEDECK_URL too."))
            }
            ([only], _) => self.saved(only).map(Some),
            _ => Err(Error::usage(format!("there are several profiles: {}", settings.profile_names()))
                .hint("Choose with --profile, or set default_profile in the config.")),
        }
    }

    /// An address that the user gave, with the login in our variables, or else that of the profile for this address.
    fn at_address(&self, origin: &str, url: &str) -> Result<Profile> {
        if DaemonAddress::is_meant(url) {
            return self.at_daemon(origin, url);
        }
        let addresses = addresses(origin, url)?;
        if let Some(credentials) = self.environment.credentials()? {
            return self.with_variables(unsaved(url, addresses, credentials));
        }
        let same_address = |saved: &&SavedProfile| addresses.iter().any(|address| saved.addresses.contains(address));
        if let Some(saved) = self.settings.profiles.iter().find(same_address) {
            return self.saved(saved);
        }
        let has_same_address = |family: &&Family| self.environment.get(family.url) == Some(url.trim());
        let of_other_tool = OTHERS.iter().find(has_same_address).map(|family| self.of_other_tool(family));
        of_other_tool.transpose()?.flatten().ok_or_else(|| {
            let login = command_without_cluster("login").arg(url.trim());
            Error::usage(format!("{origin} is set, but there is no login for it"))
                .hint(format!("Set PVEDECK_TOKEN, or PVEDECK_USER and PVEDECK_PASSWORD; or run `{login}`."))
        })
    }

    fn at_daemon(&self, origin: &str, uri: &str) -> Result<Profile> {
        let address: DaemonAddress = uri.parse().map_err(|why| Error::usage(format!("{origin}: {why}")))?;
        match self.settings.profiles.iter().find(|saved| saved.addresses.contains(&address.url)) {
            Some(saved) => self.saved(saved),
            None => {
                Ok(Profile { selection: by_url(uri), ..Profile::new(address.name(), vec![address.url.clone()], None) })
            }
        }
    }

    fn of_other_tool(&self, family: &Family) -> Result<Option<Profile>> {
        let Some(url) = self.environment.get(family.url) else { return Ok(None) };
        let credentials = self.environment.credentials_of(family)?;
        let no_login = || Error::usage(format!("{} is set, but none of that tool's login variables is", family.url));
        let mut profile = unsaved(url, addresses(family.url, url)?, credentials.ok_or_else(no_login)?);
        if family.insecure.map(|name| self.environment.switch(name)).transpose()? == Some(true) {
            profile.trust = Trust::Insecure;
        }
        self.with_variables(profile).map(Some)
    }

    fn saved(&self, saved: &SavedProfile) -> Result<Profile> {
        let in_profile = |why: Error| why.during(format_args!("profile '{}'", escaped(&saved.name)));
        // With an address of their own, our variables are about another cluster.
        let own_address = self.environment.get(OURS.url).filter(|url| !DaemonAddress::is_meant(url));
        let own_address = own_address.map(|url| api_roots(url).unwrap_or_default());
        let variables_apply = own_address.is_none_or(|own| own.iter().any(|address| saved.addresses.contains(address)));
        let profile = Profile {
            trust: saved.trust.clone(),
            read_only: saved.read_only,
            shell: saved.shell.clone(),
            ..Profile::new(
                &saved.name,
                saved.addresses.clone(),
                saved
                    .identity
                    .as_deref()
                    .map(|identity| self.login(saved, identity, variables_apply))
                    .transpose()
                    .map_err(in_profile)?,
            )
        };
        if variables_apply { self.with_variables(profile) } else { Ok(profile) }
    }

    fn login(&self, saved: &SavedProfile, identity: &str, variables_apply: bool) -> Result<Credentials> {
        let secret = match &saved.secret {
            Some(source) => Some(source.read(self.environment, &self.settings.appearance.folder)?),
            None if !variables_apply => None,
            None => self.environment.secret(if saved.is_token { "PVEDECK_TOKEN" } else { "PVEDECK_PASSWORD" }),
        };
        match (saved.is_token, secret) {
            (true, Some(secret)) => Token::from_parts(identity, &secret).map(Credentials::Token).map_err(Error::usage),
            (true, None) => {
                Err(Error::usage("its token has no secret").hint("Set secret_file, secret_command or secret_env."))
            }
            (false, password) => Ok(Credentials::Password { user: identity.into(), password }),
        }
    }

    fn with_variables(&self, profile: Profile) -> Result<Profile> {
        let trust = self.environment.trust()?.unwrap_or(profile.trust);
        Ok(Profile { trust, root_password: self.environment.secret("PVEDECK_ROOT_PASSWORD"), ..profile })
    }
}

fn addresses(origin: &str, url: &str) -> Result<Vec<Url>> {
    api_roots(url).map_err(|why| Error::usage(format!("{origin}: {why}")))
}

/// A profile that is not saved goes by its host's name.
fn unsaved(url: &str, addresses: Vec<Url>, credentials: Credentials) -> Profile {
    let name = addresses.first().and_then(Url::host_str).unwrap_or_default().to_owned();
    Profile { selection: by_url(url), ..Profile::new(&name, addresses, credentials) }
}

fn by_url(url: &str) -> Selection {
    Selection { flags: vec!["--url".into(), url.trim().into()], daemon: None }
}

/// A printed command may be pasted in another folder.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}

#[cfg(test)]
mod tests {
    use super::super::TomlFile;
    use super::*;

    const LAB: &str = "[profiles.lab]\nurl = \"127.0.0.1:1\"\nuser = \"ann@pve\"\n";
    const TOKEN: &str = "ops@pve!deck=s3cret";

    fn select(flags: Flags, variables: &[(&str, &str)], file: &str) -> Result<Vec<Profile>> {
        let environment = variables.iter().copied().collect();
        let settings = Settings::parse(&TomlFile::from_text("config.toml", file), PathBuf::new(), &environment)?;
        select_profiles(&flags, &environment, &settings)
    }

    fn chosen(flags: Flags, variables: &[(&str, &str)], file: &str) -> (u16, String) {
        let profile = select(flags, variables, file).unwrap().remove(0);
        (profile.addresses[0].port().unwrap(), profile.credentials.unwrap().identity().into())
    }

    #[test]
    fn flags_beat_variables_which_beat_the_file() {
        let variables = [("PVEDECK_URL", "127.0.0.1:2"), ("PVEDECK_TOKEN", TOKEN), ("PVEDECK_PROFILE", "lab")];
        assert_eq!(chosen(Flags::default(), &[], LAB), (1, "ann@pve".into()));
        assert_eq!(chosen(Flags::default(), &variables, LAB), (2, "ops@pve!deck".into()));
        let url = Flags { url: Some("127.0.0.1:3".into()), ..Flags::default() };
        assert_eq!(chosen(url, &variables, LAB), (3, "ops@pve!deck".into()));
        let profile = Flags { profiles: vec!["LAB".into()], ..Flags::default() };
        assert_eq!(chosen(profile, &variables, LAB), (1, "ann@pve".into()));
    }

    #[test]
    fn other_tools_variables_count_only_when_nothing_of_ours_is_set() {
        let bpg = [("PROXMOX_VE_ENDPOINT", "https://127.0.0.1:4/"), ("PROXMOX_VE_API_TOKEN", TOKEN)];
        let telmate = [
            ("PM_API_URL", "https://127.0.0.1:5/api2/json"),
            ("PM_API_TOKEN_ID", "tf@pve!ci"),
            ("PM_API_TOKEN_SECRET", "s3cret"),
            ("PM_TLS_INSECURE", "True"),
        ];
        assert_eq!(chosen(Flags::default(), &bpg, ""), (4, "ops@pve!deck".into()));
        assert_eq!(chosen(Flags::default(), &telmate, ""), (5, "tf@pve!ci".into()));
        assert_eq!(select(Flags::default(), &telmate, "").unwrap()[0].trust, Trust::Insecure);
        assert_eq!(chosen(Flags::default(), &bpg, LAB).0, 1);
        assert!(select(Flags::default(), &[], "").unwrap().is_empty());
    }

    #[test]
    fn a_login_never_goes_to_an_address_from_elsewhere() {
        assert!(
            select(Flags::default(), &[("PVEDECK_URL", "127.0.0.1:2"), ("PROXMOX_VE_API_TOKEN", TOKEN)], LAB).is_err()
        );
        assert!(
            select(Flags::default(), &[("PROXMOX_VE_ENDPOINT", "127.0.0.1:4"), ("PVEDECK_TOKEN", TOKEN)], "").is_err()
        );
        for url in ["127.0.0.1:2", "127.0.0.1:2x"] {
            let elsewhere = [("PVEDECK_URL", url), ("PVEDECK_PASSWORD", "x"), ("PVEDECK_ROOT_PASSWORD", "y")];
            let lab =
                select(Flags { profiles: vec!["lab".into()], ..Flags::default() }, &elsewhere, LAB).unwrap().remove(0);
            assert!(
                lab.root_password.is_none()
                    && matches!(lab.credentials, Some(Credentials::Password { password: None, .. }))
            );
        }
    }
}
