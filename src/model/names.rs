//! What a new guest may be called.

use super::escaped;

/// A guest's name, which is also its host name.
pub fn guest_name(text: &str) -> Result<String, String> {
    let name = text.trim();
    let stray = name.chars().find(|c| !c.is_ascii_alphanumeric() && !"-.".contains(*c));
    let is_label = |label: &str| (1..=63).contains(&label.len()) && label.trim_matches('-') == label;
    let fault = match stray {
        _ if name.is_empty() => return Err("it is empty".into()),
        Some(c) => format!("it holds '{}', and may hold only letters, digits, '-' and '.'", escaped(c.to_string())),
        None if name.len() > 253 => "it is longer than 253 characters".into(),
        None if !name.split('.').all(is_label) => {
            "each part between dots has 1 to 63 characters, and begins and ends with a letter or digit".into()
        }
        None => return Ok(name.into()),
    };
    Err(format!("'{}' is no host name: {fault}", escaped(name)))
}

pub fn vmid(text: &str) -> Result<u32, String> {
    let vmid = text.trim().parse().ok().filter(|vmid| (100..=999_999_999).contains(vmid));
    vmid.ok_or_else(|| format!("'{}' is no VMID, which is a number from 100 to 999999999", escaped(text.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_host_name() {
        assert_eq!(guest_name(" web-01.example.org "), Ok("web-01.example.org".into()));
        for name in ["", "web_01", "-web", "web.", "a..b", "wéb", "a b", &"a".repeat(64)] {
            assert!(guest_name(name).is_err(), "{name}");
        }
    }
}
