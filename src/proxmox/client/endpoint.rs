//! One API address of a cluster, and the answers that come from it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hyper::ext::ReasonPhrase;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::DATE;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::de::IgnoredAny;
use url::Url;

use crate::model::{Error, ErrorKind, Result, Size, Text};
use crate::net::{Fingerprint, Trust, http_client, transport_error};
use crate::proxmox::wire;

/// Above the inventory of 100,000 guests, which is about 40 MiB.
const LARGEST_ANSWER: Size = Size::mib(128);
const PROBE_DEADLINE: Duration = Duration::from_secs(6);

/// An API address, and the certificates that it may present.
#[derive(Clone, PartialEq)]
pub struct Address {
    pub root: Url,
    /// The node's name, if the address was reported by the cluster and is not in the profile.
    pub node: Option<Text>,
    pub trust: Trust,
    /// Certificates that are also trusted, because the cluster reported them.
    pub learnt_pins: Vec<Fingerprint>,
    pub direct: bool,
}

pub struct Endpoint {
    pub address: Address,
    /// Made on first use, since loading the system's roots takes time.
    http: OnceLock<Result<reqwest::Client>>,
    has_answered: AtomicBool,
    /// In seconds, by the date of its last answer.
    clock_lead: AtomicI64,
}

/// Whether the failure may be caused by this address, rather than by the request.
pub fn may_be_the_endpoints_fault(why: &Error) -> bool {
    matches!(why.kind, ErrorKind::Unreachable | ErrorKind::Untrusted | ErrorKind::NoAnswer | ErrorKind::BadAnswer)
}

impl Endpoint {
    pub fn new(address: Address) -> Self {
        Self { address, http: OnceLock::new(), has_answered: false.into(), clock_lead: 0.into() }
    }

    pub fn root(&self) -> &Url {
        &self.address.root
    }

    /// `pve1.example.org:8006`
    pub fn name(&self) -> String {
        format!("{}:{}", self.root().host_str().unwrap_or_default(), self.root().port_or_known_default().unwrap_or(443))
    }

    pub fn http(&self) -> Result<&reqwest::Client> {
        let Address { trust, learnt_pins, direct, .. } = &self.address;
        self.http.get_or_init(|| http_client(trust, learnt_pins, *direct)).as_ref().map_err(Error::clone)
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    /// How far the server's clock is ahead of ours.
    pub fn clock_lead(&self) -> SignedDuration {
        SignedDuration::from_secs(self.clock_lead.load(Relaxed))
    }

    /// Checks that the API answers, with the only request that needs no credential.
    pub async fn probe(&self) -> Result<()> {
        let request = self.http()?.get(format!("{}/access/domains", self.root())).timeout(PROBE_DEADLINE);
        match self.answer(request, "").await.and_then(|body| wire::decode::<IgnoredAny>(&body)) {
            Err(why) if may_be_the_endpoints_fault(&why) => Err(why),
            _ => Ok(()),
        }
    }

    pub async fn answer(&self, request: RequestBuilder, caller: &str) -> Result<Bytes> {
        let response = request.send().await.map_err(|why| transport_error(&why, self.root()))?;
        self.read(response, caller).await
    }

    pub async fn read(&self, response: Response, caller: &str) -> Result<Bytes> {
        let root = self.root();
        self.has_answered.store(true, Relaxed);
        let date = response.headers().get(DATE);
        if let Some(date) = date.and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok()) {
            self.clock_lead.store(date.duration_since(Timestamp::now()).as_secs(), Relaxed);
        }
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

async fn read_body(mut response: Response, root: &Url) -> Result<Bytes> {
    let check = |length: u64| match length > LARGEST_ANSWER.0 {
        true => Err(Error::new(ErrorKind::BadAnswer, format!("the server's answer is larger than {LARGEST_ANSWER}"))),
        false => Ok(()),
    };
    let broken_off = |why| transport_error(&why, root).during("the answer was incomplete");
    check(response.content_length().unwrap_or(0))?;
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(broken_off)? {
        check((body.len() + chunk.len()) as u64)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_endless_answer_that_names_no_length_is_refused() {
        let chunks = futures_util::stream::repeat_with(|| std::io::Result::Ok(vec![0u8; 1 << 20]));
        let response = hyper::Response::new(reqwest::Body::wrap_stream(chunks));
        let why = read_body(response.into(), &"https://127.0.0.1".parse().unwrap()).await.unwrap_err();
        assert_eq!(why.message, "the server's answer is larger than 128M");
    }
}
