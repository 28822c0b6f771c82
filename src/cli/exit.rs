use crate::model::{Error, ErrorKind};

/// The exit codes, which are a contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    CannotConnect = 3,
    Refused = 4,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        use ErrorKind::*;
        match error.kind {
            Usage => Self::Usage,
            Refused => Self::Refused,
            _ if error.is_failed_connection() => Self::CannotConnect,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
