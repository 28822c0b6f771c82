use std::str::FromStr;

use secrecy::{ExposeSecret, SecretString};

#[derive(Clone, Debug)]
pub enum Credentials {
    Token(Token),
    /// Without a password, the user is asked for it.
    Password {
        user: String,
        password: Option<SecretString>,
    },
}

impl Credentials {
    /// `user@realm`, or `user@realm!name` for a token.
    pub fn identity(&self) -> &str {
        match self {
            Self::Token(token) => &token.id,
            Self::Password { user, .. } => user,
        }
    }
}

/// A user without a realm is a Linux user, as in the web interface.
pub fn user_with_realm(user: &str) -> Result<String, String> {
    let user = user.trim();
    // A user's name is shown in messages, so a token pasted in its place must stop here.
    if user.rsplit('@').next().is_some_and(|realm| realm.contains(['!', '='])) {
        return Err("this looks like a token, but a user such as ops@pve is expected".into());
    }
    Ok(if user.contains('@') { user.into() } else { format!("{user}@pam") })
}

/// An API token. Errors never quote any of its text, since a secret may have been put in the wrong place.
#[derive(Clone, Debug)]
pub struct Token {
    /// `user@realm!name`
    pub id: String,
    pub secret: SecretString,
}

const FORM: &str = "it should read user@realm!name=secret";

impl Token {
    /// `secret` may also be the whole token, as people often store it.
    pub fn from_parts(id: &str, secret: &SecretString) -> Result<Self, String> {
        let (id, secret) = (id.trim(), secret.expose_secret().trim());
        if !secret.contains('!') {
            return format!("{id}={secret}").parse();
        }
        let whole: Self = secret.parse()?;
        if whole.id == id { Ok(whole) } else { Err("the secret belongs to another token".into()) }
    }

    pub fn check_id(id: &str) -> Result<(), String> {
        let Some((user, name)) = id.split_once('!') else {
            return Err(format!("the token has no '!' before its name; {FORM}"));
        };
        if name.contains('!') {
            Err(format!("the token has a second '!'; {FORM}"))
        } else if !user.rsplit_once('@').is_some_and(|(user, realm)| !user.is_empty() && !realm.is_empty()) {
            Err(format!("the token's user has no realm, such as @pve or @pam; {FORM}"))
        } else if name.is_empty() {
            Err(format!("the token has no name after its '!'; {FORM}"))
        } else if id.contains(|c: char| c.is_whitespace() || c.is_control()) {
            Err(format!("the token holds a space or a line break; {FORM}"))
        } else {
            Ok(())
        }
    }
}

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let text = text.strip_prefix("PVEAPIToken=").unwrap_or(text);
        let (id, secret) = text.rsplit_once('=').unwrap_or((text, ""));
        Self::check_id(id)?;
        if secret.is_empty() {
            Err(format!("the token has no '=secret'; {FORM}"))
        } else if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            Err(format!("the token's secret holds a space or a character that no secret has; {FORM}"))
        } else {
            Ok(Self { id: id.into(), secret: secret.into() })
        }
    }
}
