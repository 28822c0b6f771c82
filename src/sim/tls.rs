use std::{error::Error, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};

#[derive(Clone)]
pub struct Certificate {
    pub pem: String,
    pub fingerprint: String,
}

/// A fresh cluster CA, and the node certificate that it signed.
pub struct Identity {
    pub ca: Certificate,
    pub leaf: Certificate,
    pub config: Arc<ServerConfig>,
}

#[expect(deprecated, reason = "the crate is built with ring, which lacks post-quantum key exchange")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn fingerprint(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

impl Identity {
    pub fn new() -> Result<Self, Box<dyn Error + Send + Sync>> {
        let ca_key = KeyPair::generate()?;
        let mut ca_params = CertificateParams::default();
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca_params.distinguished_name.push(DnType::CommonName, "Proxmox Virtual Environment");
        ca_params.distinguished_name.push(DnType::OrganizationName, "PVE Cluster Manager CA");
        let ca = ca_params.self_signed(&ca_key)?;

        let key = KeyPair::generate()?;
        let mut params = CertificateParams::new(["127.0.0.1", "localhost", "pve1"].map(String::from))?;
        params.distinguished_name.push(DnType::CommonName, "pve1.lab.test");
        let leaf = params.signed_by(&key, &Issuer::new(ca_params, ca_key))?;

        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        let describe =
            |made: &rcgen::Certificate| Certificate { pem: made.pem(), fingerprint: fingerprint(made.der()) };
        Ok(Self { ca: describe(&ca), leaf: describe(&leaf), config: Arc::new(config) })
    }
}
