//! The daemon's errors.

use super::Decode;
use crate::model::{Error, ErrorKind, Result, Text, escaped};

pub const OPERATION_FAILED: u16 = 9;
pub const SYSTEM_ERROR: u16 = 38;
pub const NO_DOMAIN: u16 = 42;
pub const NO_VOLUME: u16 = 50;
pub const NO_SNAPSHOT: u16 = 72;
/// A busy agent, an unresponsive one, one out of step, and one whose command timed out.
const AGENT_SILENT: [u16; 4] = [68, 86, 97, 112];

const NOT_AUTHENTICATED: [u16; 3] = [45, 79, 94];
const READ_ONLY: u16 = 29;
const ACCESS_DENIED: u16 = 88;

pub const JOIN_GROUP: &str = "Join the group libvirt (`sudo usermod -aG libvirt $USER`) and log in again, \
    or have a polkit rule allow you the action org.libvirt.unix.manage.";

pub(super) fn of_body(mut body: &[u8]) -> Error {
    let Some((code, _origin, message)) = <(u32, u32, Option<Text>)>::decode(&mut body) else { return garbled() };
    let words = |text: Text| escaped(text.raw().split_whitespace().collect::<Vec<_>>().join(" "));
    let message = message.map_or(format!("libvirt's error {code}"), words);
    match code.try_into().unwrap_or(u16::MAX) {
        code if NOT_AUTHENTICATED.contains(&code) => Error::new(ErrorKind::Login, message).hint(JOIN_GROUP),
        READ_ONLY => {
            Error::new(ErrorKind::Denied, message).hint("Connect to the socket whose name does not end in -ro.")
        }
        ACCESS_DENIED => Error::new(ErrorKind::Denied, message)
            .hint("The daemon checks each call: a polkit rule must allow you its action under org.libvirt.api."),
        status => Error::new(ErrorKind::Server { status }, message),
    }
}

pub(super) fn garbled() -> Error {
    Error::new(ErrorKind::BadAnswer, "the daemon's answer is not what this call returns")
}

pub fn is(why: &Error, status: u16) -> bool {
    why.kind == ErrorKind::Server { status }
}

pub fn is_of_silent_agent(why: &Error) -> bool {
    AGENT_SILENT.iter().any(|code| is(why, *code))
}

/// Turns the error that says that a thing does not exist into `None`.
pub fn unless_absent<T>(result: Result<T>, code: u16) -> Result<Option<T>> {
    match result {
        Err(why) if is(&why, code) => Ok(None),
        found => found.map(Some),
    }
}
