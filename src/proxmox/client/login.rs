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

    /// Drops the ticket that the server has just rejected. Returns false for a token, since logging in again would not
    /// help.
    pub async fn forget_ticket(&self, rejected: &HeaderMap) -> bool {
        self.ticket.lock().await.take_if(|ticket| ticket.headers == *rejected);
        matches!(self.credentials, Credentials::Password { .. })
    }

    async fn log_in(&self, transport: &Transport, password: Option<SecretString>) -> Result<Ticket> {
        let user = escaped(self.identity());
        let password = match password {
            Some(password) => password,
            None => {
                self.ask(
                    format!("Password for {user}"),
                    "a password",
                    "PVEDECK_PASSWORD, with PVEDECK_PROFILE if you have several clusters",
                )
                .await?
            }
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
                .hint(format!("Without a terminal, set {variable}."))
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::config::Profile;
    use crate::net::{Trust, api_roots};
    use crate::proxmox::client::Client;
    use crate::proxmox::wire::VersionAnswer;
    use crate::sim::{Options, Simulator};

    /// A user who has a second factor, and counts how often it is asked for.
    struct User {
        sim: Simulator,
        asked: AtomicUsize,
    }

    #[async_trait::async_trait]
    impl Prompter for User {
        async fn ask(&self, _: Question) -> Option<SecretString> {
            self.asked.fetch_add(1, Ordering::Relaxed);
            self.sim.recovery_codes().pop().map(Into::into)
        }
    }

    impl User {
        fn with_client() -> (Arc<Self>, Client) {
            let sim = Simulator::start(Options { speed: 100.0, guests: 1, ..Options::default() }).unwrap();
            let login = sim.totp_user();
            let credentials = Credentials::Password { user: login.user, password: Some(login.password.into()) };
            let profile = Profile::new("lab", api_roots(&sim.url()).unwrap(), credentials);
            let user = Arc::new(Self { sim, asked: AtomicUsize::new(0) });
            (user.clone(), Client::new(&Profile { trust: Trust::Insecure, direct: true, ..profile }, user).unwrap())
        }

        /// Lets time pass and reads twice. Returns how many tickets and codes have been asked for in all.
        async fn read_after(&self, client: &Client, minutes: u64) -> (usize, usize) {
            let time = Duration::from_secs(60 * minutes);
            self.sim.advance(time);
            client.login.ticket.lock().await.iter_mut().for_each(|ticket| ticket.issued -= time);
            let read = || client.get::<VersionAnswer>(Path::new("version"));
            tokio::try_join!(read(), read()).unwrap();
            let tickets = self.sim.requests().iter().filter(|request| request.path.ends_with("/ticket")).count();
            (tickets, self.asked.load(Ordering::Relaxed))
        }
    }

    #[tokio::test]
    async fn a_ticket_is_renewed_each_hour_without_the_second_factor() {
        let (user, client) = User::with_client();
        assert_eq!(user.read_after(&client, 0).await, (2, 1));
        assert_eq!(user.read_after(&client, 50).await, (2, 1));
        assert_eq!(user.read_after(&client, 20).await, (3, 1));
        assert_eq!(user.read_after(&client, 70).await, (4, 1));
    }

    #[tokio::test]
    async fn a_ticket_that_expired_during_sleep_takes_one_new_login() {
        let (user, client) = User::with_client();
        user.read_after(&client, 0).await;
        assert_eq!(user.read_after(&client, 180).await, (5, 2));
    }

    #[tokio::test]
    async fn a_ticket_that_the_server_rejects_early_takes_one_new_login() {
        let (user, client) = User::with_client();
        user.read_after(&client, 0).await;
        user.sim.advance(Duration::from_secs(3 * 3600));
        assert_eq!(user.read_after(&client, 0).await, (4, 2));
    }
}
