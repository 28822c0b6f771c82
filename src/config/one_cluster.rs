//! A secret in one of our variables is meant for one cluster. This decides which, and hides it from all others.

use url::Url;

use super::environment::{OURS, ROOT_PASSWORD};
use super::settings::SavedProfile;
use super::{Environment, Settings, user_with_realm};
use crate::net::{DaemonAddress, api_roots};

const SECRETS: [&str; 3] = [OURS.token, OURS.password, ROOT_PASSWORD];

/// What pvedeck was started on. A profile that the console switches to later is not a part of it.
pub(super) enum Start<'a> {
    /// Those of a cluster that has no profile, or whose login is in the variables.
    Addresses(Vec<Url>),
    Profiles(Vec<&'a SavedProfile>),
}

pub(super) fn overlap(some: &[Url], others: &[Url]) -> bool {
    some.iter().any(|address| others.contains(address))
}

impl Environment {
    pub const ONE_CLUSTER: &str = "A secret in a variable goes to one cluster only. Where there are several, PVEDECK_PROFILE or PVEDECK_URL says which.";

    /// The addresses of the cluster that the variables themselves name; none if they name it wrongly.
    fn named_cluster(&self, settings: &Settings) -> Option<Vec<Url>> {
        let by_url = self.get(OURS.url).filter(|url| !DaemonAddress::is_meant(url));
        let of_profile = |name| settings.profile(name).map(|saved| saved.addresses.clone()).unwrap_or_default();
        by_url.map(|url| api_roots(url).unwrap_or_default()).or_else(|| self.get("PVEDECK_PROFILE").map(of_profile))
    }

    /// The variables that apply to an address that the user gave.
    pub fn for_address(&self, addresses: &[Url], settings: &Settings) -> Self {
        self.for_cluster(addresses, &Start::Addresses(addresses.into()), settings)
    }

    /// The variables that apply to the cluster at these addresses.
    pub(super) fn for_cluster(&self, addresses: &[Url], start: &Start<'_>, settings: &Settings) -> Self {
        match self.named_cluster(settings) {
            Some(named) if overlap(&named, addresses) => self.clone(),
            Some(_) => self.clone().without(SECRETS).without([OURS.user, "PVEDECK_FINGERPRINT"]),
            None => {
                let is_for_another = |secret: &&str| !self.is_only_taker(secret, addresses, start, settings);
                self.clone().without(SECRETS.into_iter().filter(is_for_another))
            }
        }
    }

    /// Whether this cluster is the only one that the secret can be meant for.
    fn is_only_taker(&self, secret: &str, addresses: &[Url], start: &Start<'_>, settings: &Settings) -> bool {
        match start {
            Start::Addresses(given) => overlap(given, addresses),
            Start::Profiles(selected) => {
                let takes = |saved: &&SavedProfile| self.would_take(saved, secret);
                let is_here = |saved: &SavedProfile| overlap(&saved.addresses, addresses);
                let takers: Vec<_> = selected.iter().copied().filter(takes).collect();
                // No profile has a key for root's password, so one that is left set in a shell is assumed to be for the
                // default profile.
                let default = settings.default_profile.as_ref().and_then(|name| settings.profile(name).ok());
                let rival = default.filter(|_| secret == ROOT_PASSWORD).filter(takes);
                !takers.is_empty() && takers.into_iter().chain(rival).all(is_here)
            }
        }
    }

    fn would_take(&self, saved: &SavedProfile, secret: &str) -> bool {
        let Some(identity) = &saved.identity else { return false };
        match secret {
            ROOT_PASSWORD => true,
            _ if saved.secret.is_some() => false,
            _ if saved.is_token => secret == OURS.token,
            _ => {
                let is_same_user = |user| user_with_realm(user).is_ok_and(|user| user == *identity);
                secret == OURS.password && self.get(OURS.user).is_none_or(is_same_user)
            }
        }
    }
}
