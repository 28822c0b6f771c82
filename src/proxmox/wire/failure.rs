use std::collections::BTreeMap;

use serde::Deserialize;

use super::access::grant_command;
use super::lenient::{OrDefault, Str};
use crate::model::{Error, ErrorKind, Text, escaped};

const LONGEST_WORDS: usize = 600;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    message: Str,
    errors: OrDefault<BTreeMap<String, Str>>,
}

/// Turns an answer that is not a success into an error in the server's own words.
pub fn failure(status: u16, phrase: Option<&str>, body: &[u8], caller: &str) -> Error {
    let text = String::from_utf8_lossy(body);
    let json = serde_json::from_str::<Body>(&text).ok();
    let plain_body = (json.is_none() && !text.trim_start().starts_with('<')).then_some(&*text);
    let json = json.unwrap_or_default();
    let standard = reqwest::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    let candidates = [Some(json.message.raw()), phrase.filter(|phrase| Some(*phrase) != standard), plain_body];
    let words = match candidates.into_iter().flatten().find(|words| !words.trim().is_empty()) {
        Some(words) => escaped(one_line(words)),
        None => format!("HTTP {status} {}", standard.unwrap_or_default()).trim_end().into(),
    };
    let error = match status {
        300..=399 => Error::new(ErrorKind::BadAnswer, format!("the server redirects elsewhere ({words})"))
            .hint("pvedeck follows no redirect. Give it the address of Proxmox itself."),
        401 => Error::new(ErrorKind::Login, format!("cannot log in as {}: {words}", escaped(caller))).hint(
            match caller.contains('!') {
                true => "The token's id or secret is wrong, or it has expired or been revoked. The server does not say which.",
                false => "Check the realm (@pam or @pve), the password, and the code if one was asked for.",
            },
        ),
        403 => match missing_privilege(&words) {
            Some((path, privilege)) => {
                let hint = format!("To grant it, run on a node: {}", grant_command(caller, path, privilege));
                Error::new(ErrorKind::Denied, words).hint(hint)
            }
            None => Error::new(ErrorKind::Denied, words),
        },
        595 => Error::new(ErrorKind::NodeUnreachable, format!("the node cannot be reached: {words}")),
        502..=504 if text.trim_start().starts_with('<') => {
            Error::new(ErrorKind::NoAnswer, format!("a proxy sent its error page: {words}"))
                .hint("The proxy in front of the cluster gets no answer from it.")
        }
        502..=504 | 596..=599 => Error::new(ErrorKind::NoAnswer, format!("the node did not answer: {words}")),
        _ => Error::new(ErrorKind::Server { status }, words),
    };
    let fields = json.errors.0.into_iter().map(|(field, why)| (Text::from(field), one_line(why.raw()).into()));
    Error { fields: fields.collect(), ..error }
}

fn one_line(words: &str) -> String {
    words.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_WORDS).collect()
}

/// From `Permission check failed (/vms/100, VM.Audit|VM.Backup)`.
fn missing_privilege(words: &str) -> Option<(&str, &str)> {
    let (path, privileges) =
        words.split_once("(/").and_then(|(before, _)| words[before.len() + 1..].split_once(", "))?;
    Some((path, privileges.split([')', '|', ',']).next()?))
}
