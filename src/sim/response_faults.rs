//! What the way to the client can do to an answer.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, DATE, HeaderValue};
use hyper::{Response, StatusCode};
use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};

use super::Fault;
use super::http::Server;

const DRIP: Duration = Duration::from_millis(200);
const DATE_LAG: SignedDuration = SignedDuration::from_hours(3);
const ERROR_PAGE: &str = "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body></body>\r\n</html>\r\n";

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

fn whole(body: Full<Bytes>) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}

pub async fn apply_faults(server: Arc<Server>, mut response: Response<Full<Bytes>>) -> io::Result<Response<Body>> {
    let faults = server.engine.with(|cluster| cluster.faults.clone());
    if faults.contains(&Fault::LateDate) {
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&(Timestamp::now() - DATE_LAG));
        response.headers_mut().insert(DATE, date.map_err(io::Error::other)?.parse().map_err(io::Error::other)?);
    }
    if faults.contains(&Fault::ErrorPage) {
        let page = Response::builder().status(StatusCode::BAD_GATEWAY).header(CONTENT_TYPE, "text/html");
        return page.body(whole(ERROR_PAGE.into())).map_err(io::Error::other);
    }
    let body_faults = [Fault::CutAnswers, Fault::SlowAnswers, Fault::HugeAnswers];
    let Some(fault) = body_faults.into_iter().find(|fault| faults.contains(fault)) else {
        return Ok(response.map(whole));
    };
    let (mut head, body) = response.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let (length, body) = match fault {
        Fault::CutAnswers => (body.len() as u64, cut(body)),
        Fault::SlowAnswers => (body.len() as u64, dripped(server, body)),
        _ => (super::GIB << 10, streamed(stream::repeat(Bytes::from(vec![b' '; 1 << 16])).map(Ok))),
    };
    head.headers.insert(CONTENT_LENGTH, HeaderValue::from(length));
    Ok(Response::from_parts(head, body))
}

fn cut(body: Bytes) -> Body {
    let hang_up = async {
        // The first half must be on its way before the connection ends.
        tokio::task::yield_now().await;
        Err(io::ErrorKind::ConnectionAborted.into())
    };
    streamed(stream::iter([Ok(body.slice(..body.len() / 2))]).chain(stream::once(hang_up)))
}

/// A byte at a time, until the fault is healed.
fn dripped(server: Arc<Server>, body: Bytes) -> Body {
    streamed(stream::unfold((server, body), |(server, mut rest)| async move {
        tokio::time::sleep(DRIP).await;
        let is_slow = server.engine.with(|cluster| cluster.faults.contains(&Fault::SlowAnswers));
        let chunk = rest.split_to(if is_slow { rest.len().min(1) } else { rest.len() });
        (!chunk.is_empty()).then_some((Ok(chunk), (server, rest)))
    }))
}
