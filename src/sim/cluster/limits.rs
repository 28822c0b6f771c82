//! The limits in a guest's config, which hold its figures down.

use super::guest::Guest;
use crate::sim::MIB;

/// The size of every disk request.
pub const REQUEST: u64 = 32 << 10;
/// The part of a guest's disk traffic that is reads.
pub const READS: f64 = 0.35;

/// In cores, and in bytes a second. What has no limit is infinite.
#[derive(Clone, Copy)]
pub struct Limits {
    pub cpu: f64,
    /// For each direction.
    pub network: f64,
    pub disk_read: f64,
    pub disk_write: f64,
}

impl Limits {
    /// Those of the boot disk and the first NIC, which carry all the traffic.
    pub fn of(guest: &Guest) -> Self {
        let limit = |value: Option<&str>| {
            value.and_then(|value| value.parse().ok()).filter(|limit| *limit > 0.0).unwrap_or(f64::INFINITY)
        };
        let disk = guest.config.boot_disk().unwrap_or_default();
        let nic = guest.config.nics().next().map(|(_, nic)| nic).unwrap_or_default();
        let bytes = |mbps, iops| (limit(disk.get(mbps)) * MIB as f64).min(limit(disk.get(iops)) * REQUEST as f64);
        Self {
            cpu: limit(guest.config.get("cpulimit")),
            network: limit(nic.get("rate")) * MIB as f64,
            disk_read: bytes("mbps_rd", "iops_rd").min(bytes("mbps", "iops") * READS),
            disk_write: bytes("mbps_wr", "iops_wr").min(bytes("mbps", "iops") * (1.0 - READS)),
        }
    }
}
