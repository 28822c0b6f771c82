use serde::Deserialize;

use super::loose::{OrDefault, Str};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoolRow {
    pub poolid: Str,
    pub comment: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CpuFlagsAnswer {
    pub cpuinfo: OrDefault<CpuFlags>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CpuFlags {
    pub flags: Str,
}
