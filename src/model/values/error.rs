use std::fmt;

use crate::model::{Text, without_passwords};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A value, or the reason why it could not be read.
pub type Known<T> = std::result::Result<T, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A bad argument, setting or file.
    Usage,
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The certificate is not the trusted one, so nothing was sent.
    Untrusted,
    Login,
    /// The API took the login, and a console did not.
    ConsoleLogin,
    /// A password or code was needed, and none was given.
    Declined,
    /// The request may have arrived, but no whole answer came.
    NoAnswer,
    /// The server answered for a node that it cannot reach.
    NodeUnreachable,
    /// The caller lacks a privilege.
    Denied,
    /// The server said no.
    Server {
        status: u16,
    },
    /// The answer is not what this call returns.
    BadAnswer,
    /// pvedeck refused it before anything was changed.
    Refused,
    /// Work that had begun did not succeed.
    Failed,
}

/// What failed, in the server's words where it gave any, and what to do next. Safe to draw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The server's complaint about each parameter.
    pub fields: Vec<(Text, Text)>,
    /// The next step. It may span lines.
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: without_passwords(&message.into()), fields: Vec::new(), hint: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds lines below the hint that it has.
    pub fn further_hints(self, more: impl IntoIterator<Item = String>) -> Self {
        Self { hint: self.hint.into_iter().chain(more).reduce(|hint, more| format!("{hint}\n{more}")), ..self }
    }

    /// Puts what was being done in front of the message.
    pub fn during(self, doing: impl fmt::Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }

    /// Whether the request was stopped before the server could act on it, so that it counts as a refusal rather than a
    /// failure.
    pub fn left_server_untouched(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, Usage | Unreachable | Untrusted | Login | ConsoleLogin | Declined | Denied | Refused)
    }

    /// Whether the cluster could not be reached, trusted or logged in to.
    pub fn is_failed_connection(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, Unreachable | Untrusted | Login | ConsoleLogin | Declined | NoAnswer | BadAnswer)
    }

    /// Whether the same read might work if it were tried again.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Unreachable | ErrorKind::NoAnswer | ErrorKind::NodeUnreachable)
    }
}

/// One line: the message and the fields, without the hint.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for (index, (field, complaint)) in self.fields.iter().enumerate() {
            write!(f, "{} {field}: {complaint}", if index == 0 { "" } else { ";" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Keeps a failed read as the reason why a value is not known.
pub fn known<T>(result: Result<T>) -> Known<T> {
    result.map_err(|error| error.to_string())
}
