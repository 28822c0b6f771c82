use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, StatusCode};

use super::endpoint::{Endpoint, may_be_the_endpoints_fault};
use super::failover::{Failover, STAGGER, first_to_answer, more_telling};
use super::{Call, Path};
use crate::config::Profile;
use crate::model::{Error, ErrorKind, Result};
use crate::net::transport_error;

/// After a call gets no answer, how long the address has to answer a probe before it counts as down.
const SECOND_CHANCE: Duration = Duration::from_secs(2);

/// HTTP to whichever of a cluster's addresses answers.
pub struct Transport {
    pub endpoints: Arc<Failover>,
}

impl Transport {
    pub fn new(profile: &Profile) -> Result<Self> {
        Ok(Self { endpoints: Arc::new(Failover::new(profile)?) })
    }

    /// Fails over from an address that is down. The call is sent again only if it was never sent, or is safe to repeat.
    pub async fn send(&self, call: &Call, headers: &HeaderMap, caller: &str) -> Result<Bytes> {
        self.endpoints.try_primary();
        let is_login = call.path == Path::new("access/ticket");
        let is_repeatable = call.method == Method::GET || is_login;
        let (mut endpoint, mut failed, mut fault) = (self.endpoints.current(), Vec::new(), None);
        loop {
            failed.push(endpoint.root().clone());
            let others = || self.endpoints.all_but(&failed);
            let (why, quicker) = tokio::select! {
                biased;
                answer = send_through(&endpoint, call, headers, caller) => match answer {
                    Err(why) if may_be_the_endpoints_fault(&why) => (why, None),
                    answer => return answer,
                },
                Some(other) = quicker_than(&endpoint, others), if is_repeatable => {
                    (Error::new(ErrorKind::NoAnswer, format!("no answer from {}", endpoint.name())), Some(other))
                }
            };
            let was_sent = !matches!(why.kind, ErrorKind::Unreachable | ErrorKind::Untrusted);
            let next = match (quicker, others()) {
                (Some(other), _) => Ok(other),
                // The call may have hung on another node or on a storage. A login depends on this node alone.
                (None, others) if was_sent && !is_login && !others.is_empty() => {
                    first_to_answer([vec![endpoint.clone()], others].concat(), SECOND_CHANCE).await
                }
                (None, others) => first_to_answer(others, STAGGER).await,
            };
            if let Ok(next) = &next
                && next.root() != endpoint.root()
            {
                self.endpoints.switch(&endpoint, &why, next.clone());
            }
            // An error from another address must not make a write that may have arrived look as if it was never sent.
            if was_sent && !is_repeatable {
                return Err(why);
            }
            match next {
                Ok(next) if next.root() == endpoint.root() => return Err(why),
                Ok(next) => (endpoint, fault) = (next, Some(more_telling(fault, why))),
                Err(last) => {
                    let mut why = more_telling(fault, why);
                    if let Some(last) = last {
                        why = more_telling(Some(why), last);
                    }
                    return Err(if was_sent { why } else { never_sent(why) });
                }
            }
        }
    }

    /// Sends a body that can be read only once, to the address in use.
    pub async fn send_form(
        &self,
        call: &Call,
        headers: &HeaderMap,
        caller: &str,
        form: reqwest::multipart::Form,
    ) -> Result<Bytes> {
        let endpoint = self.endpoints.current();
        endpoint.answer(request(&endpoint, call, headers)?.multipart(form), caller).await
    }

    /// Asks the address in use to change protocols. `None` when it answers as to any other request.
    pub async fn upgrade(&self, call: &Call, headers: &HeaderMap, caller: &str) -> Result<Option<Response>> {
        let endpoint = self.endpoints.current();
        let request = request(&endpoint, call, headers)?.query(&call.params).timeout(call.deadline());
        match request.send().await.map_err(|why| transport_error(&why, endpoint.root()))? {
            response if response.status() == StatusCode::SWITCHING_PROTOCOLS => Ok(Some(response)),
            response => endpoint.read(response, caller).await.map(|_| None),
        }
    }
}

/// If only the probe failed, the call itself was never sent, whatever the probe's error was.
fn never_sent(why: Error) -> Error {
    if why.kind == ErrorKind::Untrusted { why } else { Error { kind: ErrorKind::Unreachable, ..why } }
}

fn request(endpoint: &Endpoint, call: &Call, headers: &HeaderMap) -> Result<RequestBuilder> {
    let url = format!("{}{}", endpoint.root(), call.path.encoded()?);
    Ok(endpoint.http()?.request(call.method.clone(), url).headers(headers.clone()))
}

async fn send_through(endpoint: &Endpoint, call: &Call, headers: &HeaderMap, caller: &str) -> Result<Bytes> {
    let request = request(endpoint, call, headers)?.timeout(call.deadline());
    // The server refuses a body on GET and DELETE, even an empty one.
    let request = match call.method {
        Method::GET | Method::DELETE => request.query(&call.params),
        _ => request.form(&call.params),
    };
    let answer = endpoint.answer(request, caller).await;
    tracing::debug!(method = %call.method, path = ?call.path, fault = answer.as_ref().err().map(|why| call.loggable(why)));
    answer
}

/// Finds another address that answers while this one has not answered yet, so that start-up never waits for a node that
/// is down.
async fn quicker_than(endpoint: &Arc<Endpoint>, others: impl Fn() -> Vec<Arc<Endpoint>>) -> Option<Arc<Endpoint>> {
    if !endpoint.has_answered() {
        tokio::time::sleep(STAGGER).await;
    }
    let others = Some(others()).filter(|others| !endpoint.has_answered() && !others.is_empty())?;
    first_to_answer([vec![endpoint.clone()], others].concat(), STAGGER).await.ok().filter(|_| !endpoint.has_answered())
}
