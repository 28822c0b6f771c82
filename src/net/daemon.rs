//! The address of a libvirt daemon, as `virsh --connect` takes it.

use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{check_pasted_url, escaped, is_safe_for_ssh};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonAddress {
    pub url: Url,
    /// The user's own daemon, and not the host's.
    pub is_session: bool,
    pub socket: Option<PathBuf>,
    pub kind: DaemonKind,
    pub ssh: Option<SshHost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DaemonKind {
    Any,
    Monolithic,
    Modular,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SshHost {
    pub host: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub key_file: Option<String>,
    pub trusts_any_key: bool,
}

const FORMS: &str = "qemu:///system, qemu:///session, qemu+unix:///system?socket=PATH or qemu+ssh://HOST/system";

impl DaemonAddress {
    /// Whether the text is meant as a libvirt URI, valid or not.
    pub fn is_meant(text: &str) -> bool {
        let scheme = text.trim().split_once(":/").map(|(scheme, _)| scheme.to_lowercase());
        scheme.is_some_and(|scheme| scheme == "qemu" || scheme.starts_with("qemu+"))
    }

    /// The name of the source if it has no profile.
    pub fn name(&self) -> &str {
        self.ssh.as_ref().map_or(self.scope(), |ssh| &ssh.host)
    }

    pub fn scope(&self) -> &'static str {
        if self.is_session { "session" } else { "system" }
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn plain(word: String) -> Result<String, String> {
    if is_safe_for_ssh(&word) {
        Ok(word)
    } else {
        Err("its host and user may hold only letters, digits and -_.:@".into())
    }
}

impl FromStr for DaemonAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).map_err(|why| format!("it is not a URI such as {FORMS} ({why})"))?;
        if url.password().is_some() || check_pasted_url(text).is_err() {
            return Err("the address must not hold a password".into());
        }
        let host = url.host_str().filter(|host| !host.is_empty()).map(|host| host.trim_matches(['[', ']']));
        let mut ssh = match (url.scheme(), host) {
            ("qemu" | "qemu+unix", None) => None,
            ("qemu+ssh", Some(host)) => Some(SshHost {
                host: plain(host.into())?,
                user: Some(decoded(url.username())).filter(|user| !user.is_empty()).map(plain).transpose()?,
                port: url.port(),
                key_file: None,
                trusts_any_key: false,
            }),
            ("qemu" | "qemu+unix", Some("system" | "session")) => {
                return Err("it needs three slashes, as in qemu:///system".into());
            }
            _ => return Err(format!("libvirt is reached only as {FORMS}")),
        };
        let is_session = match url.path().trim_end_matches('/') {
            "/session" => true,
            "/system" => false,
            _ => return Err("its path must be /system or /session".into()),
        };
        let (mut socket, mut kind) = (None, DaemonKind::Any);
        for pair in url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').map_or((pair, String::new()), |(name, it)| (name, decoded(it)));
            match (name, value.as_str(), &mut ssh) {
                ("socket", path, _) if path.starts_with('/') => socket = Some(path.into()),
                ("socket", ..) => return Err("its socket must be an absolute path".into()),
                ("mode", "auto", _) | ("no_tty", ..) => {}
                ("mode", "legacy", _) => kind = DaemonKind::Monolithic,
                ("mode", "direct", _) => kind = DaemonKind::Modular,
                ("mode", ..) => return Err("its mode must be auto, direct or legacy".into()),
                ("keyfile", file, Some(ssh)) => ssh.key_file = Some(file.into()),
                ("no_verify", value @ ("0" | "1"), Some(ssh)) => ssh.trusts_any_key = value == "1",
                ("no_verify", _, Some(_)) => return Err("its no_verify must be 0 or 1".into()),
                _ => {
                    let known = "the supported ones are socket and mode, and over SSH also keyfile and no_verify";
                    return Err(format!("its parameter '{}' is not supported; {known}", escaped(name)));
                }
            }
        }
        Ok(Self { url, is_session, socket, kind, ssh })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_as_virsh_reads_it() {
        let local: DaemonAddress = " QEMU+unix:///session?socket=/tmp/a%20b+c/sock\n".parse().unwrap();
        assert_eq!((local.name(), local.socket.clone()), ("session", Some("/tmp/a b+c/sock".into())));
        let far: DaemonAddress = "qemu+ssh://ops@[::1]:2222/system?keyfile=/k&no_tty=1".parse().unwrap();
        let (user, key_file) = (Some("ops".into()), Some("/k".into()));
        assert_eq!(
            far.ssh,
            Some(SshHost { host: "::1".into(), user, port: Some(2222), key_file, trusts_any_key: false })
        );
    }

    #[test]
    fn a_wrong_one_is_refused_with_its_cause() {
        for (text, cause) in [
            ("qemu://system", "three slashes"),
            ("qemu+tls://kvm1/system", "qemu+ssh://HOST/system"),
            ("qemu+ssh://kvm1", "/system or /session"),
            ("qemu+ssh://-oProxyCommand=x/system", "only letters"),
            ("qemu+ssh://ops:hunter2@kvm1/system", "password"),
            ("qemu+ssh://kvm1/system?no_verify=false", "0 or 1"),
            ("qemu:///system?command=/bin/x", "'command' is not supported"),
        ] {
            let fault = text.parse::<DaemonAddress>().unwrap_err();
            assert!(fault.contains(cause) && !fault.contains("hunter2"), "{fault}");
        }
    }
}
