//! The files of a NoCloud seed, and their ISO. They are written as JSON, which cloud-init reads as YAML.

use std::io::{self, Cursor};

use hadris_iso::joliet::JolietLevel;
use hadris_iso::read::PathSeparator;
use hadris_iso::write::options::{CreationFeatures, IsoFormatOptions};
use hadris_iso::write::{InputEntry, InputTree, IsoImageWriter};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::Identity;
use super::password_hash::{hash, is_hash};
use crate::model::{Addressing, Mark};

/// Without this, cloud-init treats a boot without the seed as a new instance, with new host keys and DHCP.
const KEEP_INSTANCE: &str = "mkdir -p /etc/cloud/cloud.cfg.d\n\
    echo 'manual_cache_clean: true' > /etc/cloud/cloud.cfg.d/99-pvedeck.cfg\n";

pub struct SeedContents {
    pub identity: Identity,
    pub instance: Mark,
    pub installs_agent: bool,
    /// It is taken out after the first boot.
    pub is_ejected: bool,
}

/// Without the keys that have no value.
fn present(mut object: Value) -> Value {
    if let Some(map) = object.as_object_mut() {
        map.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    object
}

/// YAML refuses, or reads as line ends, a few characters that JSON lets through.
fn yaml(value: &Value) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    };
    format!("{value:#}\n").chars().map(escape).collect()
}

impl SeedContents {
    fn user_data(&self) -> String {
        let Identity { name, cloud, keys, password, user_data } = &self.identity;
        let password = password.as_ref().and_then(|password| password.get()).map(ExposeSecret::expose_secret);
        // A seed that stays in its drive outlives the first boot, so it gets only the password's hash.
        let salt = format!("{}{}", Mark::random(), Mark::random());
        let password = password.map(|it| if self.is_ejected || is_hash(it) { it.into() } else { hash(it, &salt) });
        let host = name.split('.').next().unwrap_or(name);
        let fqdn = cloud.search_domain.as_ref().filter(|_| host == name).map(|domain| format!("{host}.{domain}"));
        let ours = present(json!({
            "hostname": host,
            "fqdn": fqdn.as_ref().unwrap_or(name),
            "manage_etc_hosts": "localhost",
            "user": cloud.user.as_ref().map(|user| json!({"name": user})),
            "disable_root": (cloud.user.as_deref() == Some("root")).then_some(false),
            "ssh_authorized_keys": keys,
            "password": password,
            "chpasswd": password.as_ref().map(|_| json!({"expire": false})),
        }));
        let ours = format!("#cloud-config\n{}", yaml(&ours));
        // Parts are merged in order, so the user's own keys win. The boot hook runs whatever they say.
        let hook = format!("#cloud-boothook\n#!/bin/sh\n{KEEP_INSTANCE}");
        let parts = [self.is_ejected.then_some(&hook), Some(&ours), user_data.as_ref()].into_iter().flatten();
        format!("#cloud-config-archive\n{}", yaml(&parts.map(|part| json!({"content": part})).collect()))
    }

    fn network_config(&self, mac: &str) -> Value {
        let cloud = &self.identity.cloud;
        let v4 = cloud.ip.map(|ip| match ip {
            Addressing::Fixed(..) => json!({"type": "static", "address": ip.to_string(), "gateway": cloud.gateway}),
            _ => json!({"type": "dhcp4"}),
        });
        let v6 = cloud.ip6.map(|ip| match ip {
            Addressing::Fixed(..) => json!({"type": "static6", "address": ip.to_string(), "gateway": cloud.gateway6}),
            Addressing::Auto => json!({"type": "ipv6_slaac"}),
            Addressing::Dhcp => json!({"type": "dhcp6"}),
        });
        let subnets: Vec<_> = v4.into_iter().chain(v6).map(present).collect();
        let nic = json!({"type": "physical", "name": "eth0", "mac_address": mac.to_lowercase(), "subnets": subnets});
        // A fixed address brings no name server with it, and the gateway is the likeliest.
        let gateways = cloud.gateway.map(Into::into).into_iter().chain(cloud.gateway6.map(Into::into));
        let servers = if cloud.dns.is_empty() { gateways.collect() } else { cloud.dns.clone() };
        let search = Vec::from_iter(&cloud.search_domain);
        let dns = (!servers.is_empty() || !search.is_empty())
            .then(|| json!({"type": "nameserver", "address": servers, "search": search}));
        json!({"version": 1, "config": std::iter::once(nic).chain(dns).collect::<Vec<_>>()})
    }

    pub fn iso(&self, mac: &str) -> io::Result<Vec<u8>> {
        let meta_data =
            json!({"instance-id": format!("pvedeck-{}", self.instance), "local-hostname": self.identity.name});
        let mut files = vec![
            InputEntry::file("meta-data", yaml(&meta_data)),
            InputEntry::file("network-config", yaml(&self.network_config(mac))),
            InputEntry::file("user-data", self.user_data()),
        ];
        files.extend(self.installs_agent.then(|| InputEntry::file("vendor-data", include_str!("install-agent.sh"))));
        let options = IsoFormatOptions {
            volume_name: "cidata".into(),
            system_id: None,
            volume_set_id: None,
            publisher_id: None,
            preparer_id: None,
            application_id: None,
            sector_size: 2048,
            path_separator: PathSeparator::ForwardSlash,
            // Without Joliet, the names would be cut to eight capitals.
            features: CreationFeatures::joliet(JolietLevel::Level3),
            strict_charset: false,
        };
        let room = Cursor::new(vec![0; 256 << 10]);
        let iso = IsoImageWriter::create(room, InputTree::new(PathSeparator::ForwardSlash, files), options);
        Ok(iso.map_err(|why| io::Error::other(why.to_string()))?.into_inner())
    }
}
