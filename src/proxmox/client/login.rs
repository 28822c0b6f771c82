use std::sync::Arc;
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::transport::Transport;
use super::{Call, Path};
use crate::config::Credentials;
use crate::model::{Error, ErrorKind, Result, escaped};
use crate::proxmox::wire::{self, TicketAnswer};
use crate::system::{Prompter, Question};

/// A ticket lasts two hours.
const RENEW_AFTER: Duration = Duration::from_secs(3600);

pub struct Login {
    credentials: Credentials,
    pub prompter: Arc<dyn Prompter>,
    /// What the user is told when asked for a secret.
    reason: String,
    ticket: Mutex<Option<Ticket>>,
}

struct Ticket {
    text: SecretString,
    headers: HeaderMap,
    /// By the wall clock, which keeps running while a laptop sleeps.
    issued: SystemTime,
}

impl Login {
    pub fn new(credentials: Credentials, prompter: Arc<dyn Prompter>, reason: String) -> Self {
        Self { credentials, prompter, reason, ticket: Mutex::new(None) }
    }

    pub fn identity(&self) -> &str {
        self.credentials.identity()
    }

    /// The headers that authenticate a request, after logging in or renewing if that is due.
    pub async fn headers(&self, transport: &Transport) -> Result<HeaderMap> {
        let password = match &self.credentials {
            Credentials::Token(token) => {
                return headers([(
                    AUTHORIZATION,
                    format!("PVEAPIToken={}={}", token.id, token.secret.expose_secret()),
                )]);
            }
            Credentials::Password { password, .. } => password,
        };
        let mut held = self.ticket.lock().await;
        let renewed = match &*held {
            Some(ticket) if ticket.issued.elapsed().is_ok_and(|age| age < RENEW_AFTER) => {
                return Ok(ticket.headers.clone());
            }
            // A live ticket serves as the password, and needs no second factor.
            Some(ticket) => match self.request_ticket(transport, &ticket.text, None).await {
                Err(Error { kind: ErrorKind::Login, .. }) => None,
                renewed => Some(renewed?),
            },
            None => None,
        };
        let ticket = match renewed {
            Some(ticket) => ticket,
            None => self.log_in(transport, password.clone()).await?,
        };
        Ok(held.insert(ticket).headers.clone())
    }

    /// Drops the ticket that the server has just rejected. False for a token, which cannot be mended.
    pub async fn forget_ticket(&self, rejected: &HeaderMap) -> bool {
        self.ticket.lock().await.take_if(|ticket| ticket.headers == *rejected);
        matches!(self.credentials, Credentials::Password { .. })
    }

    async fn log_in(&self, transport: &Transport, password: Option<SecretString>) -> Result<Ticket> {
        let user = escaped(self.identity());
        let password = match password {
            Some(password) => password,
            None => self.ask(format!("Password for {user}"), "a password", "PVEDECK_PASSWORD").await?,
        };
        let first = self.request_ticket(transport, &password, None).await?;
        let Some((_, challenge)) = first.text.expose_secret().split_once("!tfa!") else { return Ok(first) };
        let offered = percent_decode_str(challenge).decode_utf8_lossy();
        if !offered.contains("\"totp\"") && !offered.contains("\"recovery\"") {
            let why = format!("cannot log in as {user}: its second factor is a hardware key");
            return Err(
                Error::new(ErrorKind::Login, why).hint("Use an API token, or add TOTP or recovery keys to the user.")
            );
        }
        let code = self.ask(format!("TOTP or recovery code for {user}"), "a second factor", "PVEDECK_TOKEN").await?;
        self.request_ticket(transport, &second_factor(&code), Some(&first.text)).await
    }

    async fn ask(&self, prompt: String, what: &str, variable: &str) -> Result<SecretString> {
        self.prompter.ask(Question { prompt, reason: self.reason.clone() }).await.ok_or_else(|| {
            Error::new(ErrorKind::Declined, format!("{} needs {what}, and none was given", escaped(self.identity())))
                .hint(format!("Where nobody can be asked, set {variable}."))
        })
    }

    async fn request_ticket(
        &self,
        transport: &Transport,
        password: &SecretString,
        challenge: Option<&SecretString>,
    ) -> Result<Ticket> {
        let mut call = Call::harmless_post(Path::new("access/ticket"))
            .param("username", self.identity())
            .param("password", password.expose_secret());
        if let Some(challenge) = challenge {
            call = call.param("tfa-challenge", challenge.expose_secret());
        }
        let answer: TicketAnswer = wire::decode(&transport.send(&call, &HeaderMap::new(), self.identity()).await?)?;
        let text = answer.ticket.filled().ok_or_else(|| Error::new(ErrorKind::Login, "the server gave no ticket"))?;
        // The server decodes the cookie, so only what would end it or be decoded needs encoding.
        const UNSAFE: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC
            .remove(b':')
            .remove(b'@')
            .remove(b'/')
            .remove(b'+')
            .remove(b'=')
            .remove(b'-')
            .remove(b'_')
            .remove(b'.');
        let headers = headers([
            (COOKIE, format!("PVEAuthCookie={}", utf8_percent_encode(text.raw(), UNSAFE))),
            (HeaderName::from_static("csrfpreventiontoken"), answer.csrf_token.raw().into()),
        ])?;
        Ok(Ticket { text: text.raw().into(), headers, issued: SystemTime::now() })
    }
}

/// A TOTP code is six to eight digits; a recovery key is four groups of hex digits.
fn second_factor(typed: &SecretString) -> SecretString {
    let code = typed.expose_secret().replace(char::is_whitespace, "").to_lowercase();
    let is_totp = code.len() <= 8 && code.bytes().all(|byte| byte.is_ascii_digit());
    format!("{}:{code}", if is_totp { "totp" } else { "recovery" }).into()
}

fn headers<const N: usize>(pairs: [(HeaderName, String); N]) -> Result<HeaderMap> {
    let header = |(name, text): (HeaderName, String)| {
        let mut value = HeaderValue::from_bytes(text.as_bytes())
            .map_err(|_| Error::new(ErrorKind::Login, "the credential holds a character that HTTP cannot carry"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    pairs.into_iter().map(header).collect()
}
