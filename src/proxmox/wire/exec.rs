use serde::Deserialize;

use super::lenient::{Num, Str};
use crate::model::ExecResult;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExecStarted {
    pub pid: Num,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExecStatus {
    pub exited: Num,
    pub exitcode: Num,
    #[serde(rename = "out-data")]
    pub output: Str,
    #[serde(rename = "err-data")]
    pub errors: Str,
    signal: Num,
    #[serde(rename = "out-truncated")]
    output_cut: Num,
    #[serde(rename = "err-truncated")]
    errors_cut: Num,
}

impl ExecStatus {
    pub fn into_executed(self) -> ExecResult {
        ExecResult {
            exit_code: self.exitcode.0.map(|code| code as i64),
            signal: self.signal.count(),
            output: self.output.0.unwrap_or_default(),
            errors: self.errors.0.unwrap_or_default(),
            truncated: self.output_cut.is_set() || self.errors_cut.is_set(),
        }
    }
}

/// A console that waits for its websocket.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Termproxy {
    pub port: Str,
    pub ticket: Str,
    pub user: Str,
    pub upid: Str,
}
