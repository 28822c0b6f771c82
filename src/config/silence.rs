use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::TomlFile;
use crate::model::{Result, Silence};

/// A `[[silence]]` entry of the config file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SilenceTable {
    /// A rule's id.
    rule: Option<String>,
    /// A VMID or a name.
    guest: Option<GuestName>,
    /// A tag of the guest.
    tag: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a VMID or a name")]
enum GuestName {
    Vmid(u32),
    Name(String),
}

impl SilenceTable {
    pub fn check(table: Spanned<Self>, file: &TomlFile) -> Result<Silence> {
        let (span, Self { rule, guest, tag }) = (table.span(), table.into_inner());
        if rule.is_none() && guest.is_none() && tag.is_none() {
            return Err(
                file.fault(span, "a silence needs a `rule`, a `guest` or a `tag`; an empty one would hide everything")
            );
        }
        let guest = guest.map(|guest| match guest {
            GuestName::Vmid(vmid) => vmid.to_string(),
            GuestName::Name(name) => name,
        });
        Ok(Silence { rule, guest, tag, origin: file.place(span) })
    }
}
