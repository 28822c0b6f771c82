//! The smaller documents: capabilities and networks.

use super::{all, attribute, first, from_root, parse, text};
use crate::libvirt::rpc::Named;
use crate::model::{Result, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub host_uuid: Text,
    pub architecture: Text,
    pub cpu_model: Option<Text>,
    /// For guests of the host's own architecture.
    pub has_kvm: bool,
}

impl Capabilities {
    pub fn read(xml: &str) -> Result<Self> {
        let document = parse(xml)?;
        let root = document.root_element();
        let architecture = text(root, "host/cpu/arch").unwrap_or_default();
        let own = all(root, "guest/arch").into_iter().filter(|it| it.attribute("name") == Some(architecture.raw()));
        let has_kvm = own.flat_map(|arch| all(arch, "domain")).any(|domain| domain.attribute("type") == Some("kvm"));
        let host_uuid = text(root, "host/uuid").unwrap_or_default();
        Ok(Self { host_uuid, cpu_model: text(root, "host/cpu/model"), has_kvm, architecture })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub handle: Named,
    pub is_active: bool,
    /// Such as `nat`, `bridge` or `isolated`.
    pub mode: Text,
    pub bridge: Option<Text>,
    pub address: Option<Text>,
}

impl Network {
    pub fn read(handle: Named, is_active: bool, xml: &str) -> Result<Self> {
        from_root(xml, |root| Self {
            handle,
            is_active,
            mode: first(root, "forward").map_or("isolated", |it| it.attribute("mode").unwrap_or("nat")).into(),
            bridge: attribute(root, "bridge", "name").map(Text::from),
            address: attribute(root, "ip", "address").map(Text::from),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kvm_counts_only_for_the_hosts_own_architecture() {
        let has_kvm = |arch: &str| {
            let guest = format!("<guest><arch name='{arch}'><domain type='qemu'/><domain type='kvm'/></arch></guest>");
            let xml = format!("<capabilities><host><cpu><arch>x86_64</arch></cpu></host>{guest}</capabilities>");
            Capabilities::read(&xml).unwrap().has_kvm
        };
        assert_eq!([has_kvm("x86_64"), has_kvm("i686")], [true, false]);
    }
}
