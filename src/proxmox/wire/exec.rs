use serde::Deserialize;

use super::loose::{Num, Str};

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
}
