//! An identity as the keys of a guest's config.

use super::settings::Settings;
use crate::model::listed;
pub use crate::provision::Identity;
use crate::proxmox::editing::encoded_keys;

impl Identity {
    /// The parts of `ipconfig0`, or of a container's `net0`. None when the spec gives no address.
    pub fn addresses(&self) -> Vec<(&'static str, String)> {
        let cloud = &self.cloud;
        let parts = [
            ("ip", cloud.ip.map(|ip| ip.to_string())),
            ("gw", cloud.gateway.map(|ip| ip.to_string())),
            ("ip6", cloud.ip6.map(|ip| ip.to_string())),
            ("gw6", cloud.gateway6.map(|ip| ip.to_string())),
        ];
        parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    pub fn dns_settings(&self) -> Settings {
        let servers = (!self.cloud.dns.is_empty()).then(|| listed(&self.cloud.dns).replace(',', ""));
        Settings::default().optional("nameserver", servers).optional("searchdomain", self.cloud.search_domain.as_ref())
    }

    /// For Proxmox's own cloud-init drive.
    pub fn settings(&self) -> Settings {
        let keys = (!self.keys.is_empty()).then(|| encoded_keys(&self.keys));
        let addresses: Vec<_> = self.addresses().iter().map(|(key, value)| format!("{key}={value}")).collect();
        self.dns_settings()
            .optional("ciuser", self.cloud.user.as_ref())
            .optional("sshkeys", keys)
            .optional("ipconfig0", (!addresses.is_empty()).then(|| addresses.join(",")))
            .optional("cicustom", self.cloud.snippet.as_ref().map(|snippet| format!("vendor={snippet}")))
            .password("cipassword", self.password.clone())
    }
}
