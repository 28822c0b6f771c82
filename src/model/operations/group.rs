//! How operations are sorted in the action menu, and spelt on the command line.

/// A heading of the action menu and of `--help`, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Group {
    Power,
    Snapshots,
    Backups,
    Edit,
    Disks,
    Network,
    Move,
    Templates,
    Storage,
    Node,
    Repair,
    Remove,
    /// Short cuts for the doctor's fixes. The menu leaves them out, since its other entries can do the same.
    Fixes,
}

impl Group {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn title(self) -> String {
        format!("{self:?}")
    }
}

/// A command that has sub-verbs.
#[derive(Debug, PartialEq, Eq)]
pub struct Noun {
    pub name: &'static str,
    pub about: &'static str,
}

/// An id that begins with one of these and a hyphen is typed as two words: `snapshot-create` is `snapshot create`.
pub const NOUNS: &[Noun] = &[
    Noun { name: "snapshot", about: "A guest's snapshots" },
    Noun { name: "backup", about: "Guests' backups" },
    Noun { name: "tag", about: "Guests' tags" },
    Noun { name: "disk", about: "A guest's disks" },
    Noun { name: "nic", about: "A guest's network cards" },
    Noun { name: "volume", about: "What a storage holds" },
    Noun { name: "node", about: "A node's software, hardware and power" },
];

/// The words that are typed for the id of an operation or a listing.
pub fn spelling(id: &'static str) -> (Option<&'static Noun>, &'static str) {
    let split = |noun: &'static Noun| Some((Some(noun), id.strip_prefix(noun.name)?.strip_prefix('-')?));
    NOUNS.iter().find_map(split).unwrap_or((None, id))
}
