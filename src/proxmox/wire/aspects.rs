//! Which part of a guest's state each key of its config belongs to.

use super::{Drive, numbered};
use crate::model::{Aspect, DiskRole};

/// `None` for a key that the server maintains itself, and for a request parameter that is not a config key.
pub fn aspect_of(key: &str, value: &str) -> Option<Aspect> {
    let own = ["digest", "meta", "parent", "snapstate", "snaptime", "vmgenid", "vmstate"];
    let parameters = ["delete", "force", "revert", "skiplock"];
    Some(match numbered(key).map_or(key, |(family, _)| family) {
        name if own.contains(&name) || parameters.contains(&name) || name.starts_with("running") => return None,
        "lock" => Aspect::Lock,
        "template" => Aspect::Template,
        "protection" => Aspect::Protection,
        "name" | "hostname" => Aspect::Name,
        _ if Drive::parse(key, value).is_some_and(|drive| drive.role != DiskRole::Cdrom) => Aspect::Disks,
        _ => Aspect::Settings,
    })
}
