//! The HTTPS front of the cluster.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::ext::ReasonPhrase;
use hyper::header::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_rustls::server::TlsStream;

use super::engine::Engine;
use super::refusal::Refusal;
use super::request::{Incoming, Request};
use super::response_faults::apply_faults;
use super::routes::{self, Reply};

const REQUESTS_KEPT: usize = 50_000;
const JSON: &str = "application/json;charset=UTF-8";

pub type WriteHook = Box<dyn FnMut(&Request) -> Option<super::Fault> + Send>;

pub struct Server {
    pub write_hook: Mutex<Option<WriteHook>>,
    pub engine: Engine,
    pub requests: Mutex<VecDeque<Request>>,
    pub log: Option<File>,
    pub latency: Duration,
}

impl Server {
    /// Answers the requests of one connection to `node`.
    pub async fn serve_connection(self: Arc<Self>, node: usize, stream: TlsStream<TcpStream>) {
        let answer = |request| {
            let server = self.clone();
            async move { apply_faults(server.clone(), server.answer(node, request).await?).await }
        };
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(Duration::from_secs(5))
            .serve_connection(TokioIo::new(stream), service_fn(answer))
            .with_upgrades()
            .await;
    }

    /// An error closes the connection without a reply.
    async fn answer(
        self: Arc<Self>,
        node: usize,
        mut request: hyper::Request<hyper::body::Incoming>,
    ) -> io::Result<Response<Full<Bytes>>> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency).await;
        }
        let mut incoming = Incoming::new(&head, node);
        let read = incoming.read_body(&head, body);
        self.record(&incoming.request)?;
        if let Err(refusal) = read {
            let text = match refusal.status {
                400 => String::new(),
                500 => format!("{}\n", refusal.message),
                _ => refusal.message.clone(),
            };
            return Ok(refused(&refusal, None, text));
        }
        let is_write = incoming.request.method != "GET";
        if let Some(fault) =
            self.write_hook.lock().as_mut().filter(|_| is_write).and_then(|hook| hook(&incoming.request))
        {
            self.engine.with(|cluster| cluster.faults.push(fault));
        }
        let is_console = incoming.request.path.ends_with("/vncwebsocket") && head.headers.contains_key("upgrade");
        let port = incoming.request.param("port").and_then(|port| port.parse().ok()).filter(|_| is_console);
        let websocket = port.zip(head.headers.get("sec-websocket-key"));
        let (sender, reply) = oneshot::channel();
        self.engine.with(|cluster| cluster.start_job(|worker| routes::serve(worker, incoming, sender)));
        Ok(match reply.await.map_err(io::Error::other)? {
            Reply::Json(body) => match websocket {
                Some((port, key)) => {
                    let server = self.clone();
                    tokio::spawn(async move { super::terminal::serve(&server.engine, upgrade, port).await });
                    switched(key)?
                }
                None => response(Some(JSON), body),
            },
            Reply::Bare(refusal) => refused(&refusal, None, String::new()),
            Reply::Refused(refusal) if refusal.status == 596 => refused(&refusal, None, String::new()),
            Reply::Refused(refusal) => {
                let ending = if refusal.status == 501 { "" } else { "\n" };
                let mut body = json!({"data": null, "message": format!("{}{ending}", refusal.message)});
                if !refusal.errors.is_empty() {
                    body["errors"] = json!(refusal.errors);
                }
                refused(&refusal, Some(JSON), body.to_string())
            }
        })
    }

    fn record(&self, request: &Request) -> io::Result<()> {
        let mut requests = self.requests.lock();
        if requests.len() == REQUESTS_KEPT {
            requests.pop_front();
        }
        requests.push_back(request.clone());
        self.log.as_ref().map_or(Ok(()), |mut log| log.write_all(request.log_line().as_bytes()))
    }
}

fn response(content_type: Option<&'static str>, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    response.headers_mut().insert("server", HeaderValue::from_static("pve-api-daemon/3.0"));
    if let Some(content_type) = content_type {
        response.headers_mut().insert("content-type", HeaderValue::from_static(content_type));
    }
    response
}

fn switched(key: &HeaderValue) -> io::Result<Response<Full<Bytes>>> {
    let proof = tokio_tungstenite::tungstenite::handshake::derive_accept_key(key.as_bytes());
    let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS).header("sec-websocket-accept", proof);
    let response = response.header("upgrade", "websocket").header("connection", "upgrade");
    response.header("sec-websocket-protocol", "binary").body(Full::default()).map_err(io::Error::other)
}

fn refused(refusal: &Refusal, content_type: Option<&'static str>, body: String) -> Response<Full<Bytes>> {
    let mut response = response(content_type, body);
    *response.status_mut() = StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert("connection", HeaderValue::from_static("close"));
    if let Ok(reason) = ReasonPhrase::try_from(refusal.message.lines().next().unwrap_or_default().as_bytes()) {
        response.extensions_mut().insert(reason);
    }
    response
}
