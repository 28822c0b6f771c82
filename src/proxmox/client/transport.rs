use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::{Bytes, BytesMut};
use hyper::ext::ReasonPhrase;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use url::Url;

use super::{Call, Path};
use crate::config::Profile;
use crate::model::{Error, ErrorKind, Result, Size};
use crate::net::{http_client, transport_error};
use crate::proxmox::wire;

/// Above the inventory of 100,000 guests, which is about 40 MiB.
const LARGEST_ANSWER: Size = Size::mib(128);

/// HTTP to whichever of a profile's addresses answers.
pub struct Transport {
    http: reqwest::Client,
    roots: Vec<Url>,
    /// The address that answered last.
    current: AtomicUsize,
}

impl Transport {
    pub fn new(profile: &Profile) -> Result<Self> {
        let http = http_client(&profile.trust, profile.direct)?;
        Ok(Self { http, roots: profile.addresses.clone(), current: AtomicUsize::new(0) })
    }

    /// Moves on to the next address when nothing was sent to this one, or when it failed a call that is safe to repeat.
    pub async fn send(&self, call: &Call, headers: &HeaderMap, caller: &str) -> Result<Bytes> {
        let (first, mut fault) = (self.current.load(Ordering::Relaxed), None::<Error>);
        for index in (0..self.roots.len()).map(|offset| (first + offset) % self.roots.len()) {
            let request = self.request(index, call, headers)?.timeout(call.deadline());
            // The server refuses a body on GET and DELETE, even an empty one.
            let request = match call.method {
                Method::GET | Method::DELETE => request.query(&call.params),
                _ => request.form(&call.params),
            };
            let answer = self.answer(index, request, caller).await;
            tracing::debug!(method = %call.method, path = ?call.path, fault = answer.as_ref().err().map(Error::to_string));
            match answer {
                Err(why) if another_address_may_do(call, &why) => {
                    fault = fault.filter(|first| insight(first) >= insight(&why)).or(Some(why));
                }
                answer => {
                    self.current.store(index, Ordering::Relaxed);
                    return answer;
                }
            }
        }
        Err(fault.unwrap_or_else(|| Error::usage("the profile has no address")))
    }

    /// Sends a body that can be read only once, to the address that answered last.
    pub async fn send_form(
        &self,
        call: &Call,
        headers: &HeaderMap,
        caller: &str,
        form: reqwest::multipart::Form,
    ) -> Result<Bytes> {
        let index = self.current.load(Ordering::Relaxed);
        self.answer(index, self.request(index, call, headers)?.multipart(form), caller).await
    }

    fn request(&self, root: usize, call: &Call, headers: &HeaderMap) -> Result<RequestBuilder> {
        let url = format!("{}{}", self.roots[root], call.path.encoded()?);
        Ok(self.http.request(call.method.clone(), url).headers(headers.clone()))
    }

    async fn answer(&self, root: usize, request: RequestBuilder, caller: &str) -> Result<Bytes> {
        let root = &self.roots[root];
        let response = request.send().await.map_err(|why| transport_error(&why, root))?;
        let status = response.status();
        let phrase = response.extensions().get::<ReasonPhrase>();
        let phrase = phrase.map(|phrase| String::from_utf8_lossy(phrase.as_bytes()).into_owned());
        let body = read_body(response, root).await;
        if status.is_success() {
            return body;
        }
        // Older servers cut the connection after a refusal, which is still a refusal.
        let body = body.unwrap_or_default();
        // Proxmox answers an unknown path with 501, and its own refusals in JSON.
        if status == StatusCode::NOT_FOUND && !body.starts_with(b"{") {
            return Err(Error::new(ErrorKind::BadAnswer, format!("{root} is not the Proxmox API (HTTP 404)"))
                .hint("Check the address and its port, which is 8006 on a node."));
        }
        Err(wire::failure(status.as_u16(), phrase.as_deref(), &body, caller))
    }
}

fn another_address_may_do(call: &Call, why: &Error) -> bool {
    match why.kind {
        ErrorKind::Unreachable | ErrorKind::Untrusted => true,
        // A call for one node may hang because of that node, whichever address it enters by.
        ErrorKind::NoAnswer | ErrorKind::BadAnswer => {
            call.node().is_none() && (call.method == Method::GET || call.path == Path::new("access/ticket"))
        }
        _ => false,
    }
}

/// Of several addresses' faults, the one to report: a certificate says more than a closed port does.
fn insight(why: &Error) -> u8 {
    match why.kind {
        ErrorKind::Unreachable => 0,
        ErrorKind::Untrusted => 2,
        _ => 1,
    }
}

async fn read_body(mut response: Response, root: &Url) -> Result<Bytes> {
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(|why| transport_error(&why, root))? {
        if (body.len() + chunk.len()) as u64 > LARGEST_ANSWER.0 {
            return Err(Error::new(
                ErrorKind::BadAnswer,
                format!("the server's answer is larger than {LARGEST_ANSWER}"),
            ));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}
