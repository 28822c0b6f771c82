use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The SHA-256 of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(certificate: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, certificate).as_ref());
        Self(bytes)
    }
}

/// In either case, with or without colons, or as openssl prints it.
impl FromStr for Fingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.rsplit('=').next().unwrap_or(text).trim().to_lowercase();
        let digits = text.strip_prefix("sha256:").unwrap_or(&text).replace([':', ' '], "");
        let mut bytes = [0; 32];
        match hex::decode_to_slice(&digits, &mut bytes) {
            Ok(()) => Ok(Self(bytes)),
            Err(_) if digits.len() == 40 => Err("that is a SHA-1 fingerprint; the SHA-256 one is needed".into()),
            Err(_) => Err("a fingerprint is a SHA-256 sum: 64 hex digits, with or without colons".into()),
        }
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02X}")).join(":"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_is_the_same_fingerprint() {
        let fingerprint = Fingerprint::of(b"certificate");
        let shown = fingerprint.to_string();
        for text in [shown.to_lowercase(), shown.replace(':', ""), format!("sha256 Fingerprint={shown}\r\n"), shown] {
            assert_eq!(text.parse(), Ok(fingerprint), "{text}");
        }
        assert!("AB:".repeat(20).parse::<Fingerprint>().unwrap_err().contains("SHA-1"));
    }
}
