use std::path::Path;

use secrecy::ExposeSecret;

use crate::cli::args::LoginArguments;
use crate::cli::prelude::*;
use crate::config::{Credentials, Environment, Token, user_with_realm};

/// The login in the environment, unless the arguments name another.
pub fn given(arguments: &LoginArguments, environment: &Environment) -> Result<Option<Credentials>> {
    if arguments.user.is_some() || arguments.secret_source().is_some() { Ok(None) } else { environment.credentials() }
}

pub fn ask_for(arguments: &LoginArguments, environment: &Environment) -> Result<Credentials> {
    let stored = arguments.secret_source().map(|source| source.read(environment, Path::new(""))).transpose()?;
    let no_login = || {
        Error::usage("no login was given")
            .hint("Set PVEDECK_TOKEN, or PVEDECK_USER and PVEDECK_PASSWORD; or run this on a terminal.")
            .further_hints([Environment::ONE_CLUSTER.into()])
    };
    let whole_token = stored.as_ref().and_then(|secret| secret.expose_secret().parse().ok());
    let identity = match (&arguments.user, whole_token) {
        (Some(user), _) if user.contains('=') => {
            return Err(Error::usage("--user takes a token's id alone; no flag takes a secret"));
        }
        (Some(user), _) => user.clone(),
        (None, Some(token)) => return Ok(Credentials::Token(token)),
        (None, _) => {
            if ask::can_ask() {
                remark("An API token is best. Make one under Datacenter > Permissions > API Tokens.");
            }
            ask::line("Token id (ops@pve!deck) or user (root@pam):")
                .filter(|typed| !typed.is_empty())
                .ok_or_else(no_login)?
        }
    };
    if !identity.contains('!') {
        let user = user_with_realm(&identity).map_err(Error::usage)?;
        let password = stored
            .or(environment.secret("PVEDECK_PASSWORD"))
            .or_else(|| ask::secret(&format!("Password for {}", escaped(&user))));
        return Ok(Credentials::Password { user, password: Some(password.ok_or_else(no_login)?) });
    }
    let token = if identity.contains('=') {
        identity.parse()
    } else {
        Token::check_id(&identity).map_err(Error::usage)?;
        let secret = stored.or(environment.secret("PVEDECK_TOKEN")).or_else(|| ask::secret("Token secret"));
        Token::from_parts(&identity, &secret.ok_or_else(no_login)?)
    };
    token.map(Credentials::Token).map_err(Error::usage)
}
