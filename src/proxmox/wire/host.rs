//! What a node says of its software and its disks.

use serde::Deserialize;

use super::lenient::{Num, Str};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Package {
    pub package: Str,
    /// The installed version. `Version` is the newest one on offer.
    pub old_version: Str,
    pub version: Str,
    pub origin: Str,
    pub current_state: Str,
    pub running_kernel: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Unit {
    pub name: Str,
    pub desc: Str,
    /// Such as `running`, `exited` or `dead`.
    pub state: Str,
    pub active_state: Str,
    /// Such as `enabled`, `masked` or `not-found`.
    pub unit_state: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HostDisk {
    pub devpath: Str,
    #[serde(rename = "type")]
    pub kind: Str,
    pub size: Num,
    pub model: Str,
    pub serial: Str,
    /// What is on it, such as `LVM`.
    pub used: Str,
    /// SMART's verdict: `PASSED`, `OK`, `UNKNOWN`, or the words of a failure.
    pub health: Str,
    /// Despite its name, the percentage of an SSD's life that is left.
    pub wearout: Num,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Uptime {
    pub uptime: Num,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Protection {
    pub protected: Num,
}
