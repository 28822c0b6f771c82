//! The fixed addresses in a guest's config.

use std::net::IpAddr;

use super::GuestConfig;
use crate::model::{Nic, Text};

/// What a NIC is plugged into. Separate networks may use the same addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    pub bridge: Option<Text>,
    pub vlan: Option<u32>,
}

impl Network {
    pub fn of(nic: &Nic) -> Self {
        Self { bridge: nic.bridge.clone(), vlan: nic.vlan.map(Into::into) }
    }

    pub fn may_be(&self, other: &Self) -> bool {
        self == other || self.bridge.is_none() || other.bridge.is_none()
    }
}

/// Those that a VM gets through cloud-init, or a container from its node.
pub fn fixed_addresses(config: &GuestConfig, is_vm: bool) -> Vec<(IpAddr, Network)> {
    let mut addresses = Vec::new();
    for nic in config.nics() {
        let key = if is_vm { nic.slot.raw().replace("net", "ipconfig") } else { nic.slot.raw().into() };
        let properties = config.properties(&key);
        let fixed = ["ip", "ip6"].into_iter().filter_map(|name| properties.get(name)?.split('/').next()?.parse().ok());
        addresses.extend(fixed.map(|address| (address, Network::of(&nic))));
    }
    addresses
}
