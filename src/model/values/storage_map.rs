use std::collections::BTreeMap;
use std::str::FromStr;

use crate::model::escaped;

/// Where local disks go: one storage for all, pairs of `source:target`, or both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageMap {
    rest: Option<String>,
    pairs: BTreeMap<String, String>,
}

impl StorageMap {
    pub fn target<'a>(&'a self, source: &'a str) -> &'a str {
        self.pairs.get(source).or(self.rest.as_ref()).map_or(source, String::as_str)
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.pairs.keys().map(String::as_str)
    }
}

impl FromStr for StorageMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut map = Self::default();
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let earlier = match entry.split(':').map(str::trim).collect::<Vec<_>>()[..] {
                [all] if is_name(all) => map.rest.replace(all.into()),
                [source, target] if is_name(source) && is_name(target) => {
                    map.pairs.insert(source.into(), target.into())
                }
                _ => return Err(format!("'{}' is neither a storage nor a pair such as local-lvm:nas", escaped(entry))),
            };
            if let Some(earlier) = earlier {
                let entry = escaped(entry);
                return Err(format!("'{entry}' gives a second target for disks that already go to {earlier}"));
            }
        }
        Ok(map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{Parser, accepted, assert_drawable, text, try_mangled};

    #[test]
    fn a_pair_comes_before_the_storage_for_the_rest() {
        let map: StorageMap = " fast : tank, nas,".parse().unwrap();
        assert_eq!([map.target("fast"), map.target("other")], ["tank", "nas"]);
        assert_eq!(StorageMap::default().target("own"), "own");
        for unclear in ["a,b", "a:b,a:c", "a:", "a:b:c", "a b", "a=b"] {
            assert!(unclear.parse::<StorageMap>().is_err(), "{unclear}");
        }
    }

    const PARSERS: &[Parser] = &[Parser { name: "storage-map", samples: &[b"fast : tank, nas,a:b"], check: any_map }];

    fn any_map(bytes: &[u8]) {
        let Some(map) = accepted(text(bytes).parse::<StorageMap>()) else { return };
        for name in map.sources().chain(["other"]).flat_map(|source| [source, map.target(source)]) {
            assert_drawable(name);
            assert!(!name.is_empty() && !name.contains([',', ':', '/']));
        }
    }

    #[test]
    fn mangled_maps() {
        try_mangled(PARSERS);
    }
}
