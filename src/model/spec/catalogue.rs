use url::Url;

use crate::model::{Checksum, Firmware};

/// A cloud image that a spec can name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogueImage {
    pub name: String,
    pub title: String,
    pub url: Url,
    /// The publisher's list of sums.
    pub checksums: Url,
    /// The user that cloud-init makes when none is named.
    pub user: Option<String>,
    pub has_agent: bool,
    /// The least x86-64 level that it runs on.
    pub cpu_level: u8,
    pub firmware: Option<Firmware>,
}

impl CatalogueImage {
    pub fn file_name(&self) -> &str {
        self.url.path().rsplit('/').next().unwrap_or_default()
    }
}

/// Finds a file's sum in a list in GNU's or BSD's form, signed or not, or in a file that holds one sum alone.
pub fn listed_checksum(list: &str, file: &str) -> Option<Checksum> {
    let list = list.trim_start_matches('\u{feff}');
    let of_line = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [digits] if digits == list.trim() => digits.parse().ok(),
        [digits, name] if name.trim_start_matches('*').trim_start_matches("./") == file => digits.parse().ok(),
        [algorithm, name, "=", digits] if name == format!("({file})") => format!("{algorithm}:{digits}").parse().ok(),
        _ => None,
    };
    list.lines().filter_map(of_line).max_by_key(|sum: &Checksum| sum.digits.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_found_in_each_publishers_form_and_only_for_its_own_file() {
        let (ours, other) = ("ab".repeat(32), "cd".repeat(32));
        for list in [
            format!("{other} *a.img.manifest\r\n{ours} *a.img\r\n"),
            format!("{other}  extra.img\n{ours}  a.img\n"),
            format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n# a.img: 5 bytes\nSHA256 (a.img) = {ours}\n"),
            format!("{ours}\n"),
        ] {
            assert_eq!(listed_checksum(&list, "a.img").map(|sum| sum.digits), Some(ours.clone()), "{list}");
        }
        assert_eq!(listed_checksum(&format!("{other}  b.img\n{other}\n"), "a.img"), None);
    }
}
