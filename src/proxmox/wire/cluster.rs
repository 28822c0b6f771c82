use serde::Deserialize;

use super::lenient::{Num, Str};
use crate::model::Text;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct MembershipRow {
    #[serde(rename = "type")]
    kind: Str,
    name: Str,
    quorate: Num,
    ip: Str,
    online: Num,
    local: Num,
}

/// A row of `/nodes`, with the certificate that the node presents, whether the cluster's or a custom one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeCertificate {
    pub node: Str,
    pub ssl_fingerprint: Str,
}

/// `/cluster/status`
#[derive(Clone, Debug)]
pub struct Membership(pub Vec<MembershipRow>);

impl Membership {
    /// `None` for a node that is in no cluster.
    pub fn quorate(&self) -> Option<bool> {
        self.0.iter().find(|row| row.kind.raw() == "cluster").map(|row| row.quorate.is_set())
    }

    /// Whether the cluster counts the node as a member now, whatever it reports.
    pub fn counts(&self, node: &Text) -> bool {
        self.0.iter().any(|row| row.kind.raw() == "node" && row.name.raw() == node.raw() && row.online.is_set())
    }

    /// Whether it is the node that answered.
    pub fn is_local(&self, node: &Text) -> bool {
        self.0.iter().any(|row| row.name.raw() == node.raw() && row.local.is_set())
    }

    pub fn address_of(&self, node: &Text) -> Option<&Text> {
        self.0.iter().find(|row| row.kind.raw() == "node" && row.name.raw() == node.raw())?.ip.0.as_ref()
    }
}
