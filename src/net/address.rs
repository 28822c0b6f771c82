use std::net::Ipv6Addr;

use url::{Host, Url};

use crate::model::check_pasted_url;

/// The API roots that a pasted address may mean, the likeliest first.
pub fn api_roots(pasted: &str) -> Result<Vec<Url>, String> {
    let pasted = pasted.trim();
    let has_scheme = pasted.contains("://");
    let text = match pasted.parse::<Ipv6Addr>() {
        Ok(ip) => format!("https://[{ip}]"),
        Err(_) if has_scheme => pasted.into(),
        Err(_) => format!("https://{pasted}"),
    };
    // Errors never quote the address, since people paste secrets into the wrong field.
    let mut url = Url::parse(&text).map_err(|why| format!("the address is not a host or a URL ({why})"))?;
    if !url.username().is_empty() || url.password().is_some() || check_pasted_url(&text).is_err() {
        return Err("the address must not hold a user or a password".into());
    }
    match url.scheme() {
        "https" => {}
        "http" if is_loopback(&url) => {}
        "http" => return Err("the address must start with https://, or the login would travel unencrypted".into()),
        _ => return Err("the address must start with https://".into()),
    }
    let prefix = url.path().split("/api2").next().unwrap_or_default().trim_end_matches('/').to_owned();
    url.set_path(&format!("{prefix}/api2/json"));
    url.set_query(None);
    url.set_fragment(None);

    // `Url` drops a port that is the scheme's own, so ask again under a scheme that has another.
    let names_port = url.port().is_some()
        || text.split_once("://").and_then(|(_, rest)| Url::parse(&format!("ftp://{rest}")).ok()?.port()).is_some();
    let mut direct = url.clone();
    if names_port || !prefix.is_empty() || direct.set_port(Some(8006)).is_err() {
        return Ok(vec![url]);
    }
    Ok(if has_scheme { vec![url, direct] } else { vec![direct, url] })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roots(pasted: &str) -> Vec<String> {
        api_roots(pasted).unwrap().into_iter().map(String::from).collect()
    }

    #[test]
    fn without_a_port_both_usual_ones_are_tried() {
        assert_eq!(roots(" PVE1 "), ["https://pve1:8006/api2/json", "https://pve1/api2/json"]);
        assert_eq!(roots("https://pve1/"), ["https://pve1/api2/json", "https://pve1:8006/api2/json"]);
    }

    #[test]
    fn a_named_port_is_the_only_one() {
        assert_eq!(roots("pve1:443"), ["https://pve1/api2/json"]);
        assert_eq!(roots("https://pve1:8006/api2/extjs/version?x=1"), ["https://pve1:8006/api2/json"]);
    }

    #[test]
    fn unsafe_addresses_are_refused_without_being_repeated() {
        for pasted in
            ["http://pve1:8006", "https://root:hunter2@pve1", "ssh://pve1", "", "pve1:hunter2", "root:12/hunter2@pve1"]
        {
            assert!(!api_roots(pasted).unwrap_err().contains("hunter2"), "{pasted}");
        }
    }
}
