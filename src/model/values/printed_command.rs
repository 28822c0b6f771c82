//! The `pvedeck` and `virsh` commands that are printed to be pasted. Each names its cluster: without that it would go
//! to the default one, where the same VMID or name is another guest.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use url::Url;

use crate::model::{GuestId, ShellCommand, SourceId};

const PROGRAM: &str = "pvedeck";

/// How a command that is typed in another shell reaches a source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// Such as `--profile lab`, a word each.
    pub flags: Vec<String>,
    /// The URI of a libvirt daemon.
    pub daemon: Option<Url>,
}

impl Selection {
    pub fn of_profile(name: &str) -> Self {
        Self { flags: vec!["--profile".into(), name.into()], daemon: None }
    }
}

/// Kept by name, and not in each id, so that an id that was read from the journal finds its selection too.
static SELECTIONS: Mutex<BTreeMap<SourceId, Selection>> = Mutex::new(BTreeMap::new());

impl SourceId {
    /// Records how this source was selected, when it is opened.
    pub fn set_selection(&self, selection: Selection) {
        SELECTIONS.lock().insert(self.clone(), selection);
    }

    fn selection(&self) -> Selection {
        let recorded = SELECTIONS.lock().get(self).cloned();
        recorded.unwrap_or_else(|| Selection::of_profile(self.name().raw()))
    }

    /// A pvedeck command for this source, from fixed words such as `"backup list"`. Without any, it opens the console.
    pub fn command(&self, words: &'static str) -> ShellCommand {
        command_without_cluster(words).ending_with(self.selection().flags)
    }
}

impl GuestId {
    /// A pvedeck command whose first argument is this guest.
    pub fn command(&self, words: &'static str) -> ShellCommand {
        self.source.command(words).arg(self.key.short())
    }
}

/// A pvedeck command for when no cluster is known yet, such as `login`.
pub fn command_without_cluster(words: &'static str) -> ShellCommand {
    words.split_whitespace().fold(ShellCommand::new(PROGRAM), ShellCommand::arg)
}

/// `virsh` with its connection, which is left for the reader to fill in where the source is no libvirt host.
pub fn virsh(source: Option<&SourceId>) -> ShellCommand {
    let daemon = source.and_then(|source| source.selection().daemon);
    ShellCommand::new("virsh").arg("-c").arg(daemon.map_or("URI".into(), String::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_was_stored_names_its_cluster_as_it_is_selected_now() {
        let flags = ["--url", "far:8006", "--config", "/my files/c.toml"].map(String::from).into();
        SourceId::new("far").set_selection(Selection { flags, daemon: None });
        let stored: GuestId = serde_json::from_str(r#"{"source":"far","key":{"vmid":101}}"#).unwrap();
        assert_eq!(
            stored.command("set").option("protection", "off").to_string(),
            "pvedeck set 101 --protection off --url far:8006 --config '/my files/c.toml'"
        );
    }

    #[test]
    fn the_cluster_is_named_before_the_words_that_belong_to_another_program() {
        let command = GuestId::with_vmid(&SourceId::new("near"), 101).command("exec").arg("--").arg("sh");
        assert_eq!(command.to_string(), "pvedeck exec 101 --profile near -- sh");
    }

    #[test]
    fn virsh_names_a_remote_host() {
        let source = SourceId::new("remote");
        let daemon = Url::parse("qemu+ssh://kvm1/system").ok();
        source.set_selection(Selection { daemon, ..Selection::of_profile("remote") });
        assert_eq!(virsh(Some(&source)).arg("list").to_string(), "virsh -c qemu+ssh://kvm1/system list");
    }
}
