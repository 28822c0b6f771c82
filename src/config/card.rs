use super::{SecretSource, Settings};
use crate::model::{Colour, SourceId, escaped, listed};

/// What the console knows of a profile before it opens it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileCard {
    pub id: SourceId,
    pub note: String,
    pub colour: Option<Colour>,
    /// The command that prints its secret may ask to be unlocked.
    pub needs_terminal: bool,
}

impl ProfileCard {
    pub fn plain(id: SourceId) -> Self {
        Self { id, note: String::new(), colour: None, needs_terminal: false }
    }
}

impl Settings {
    pub fn cards(&self) -> Vec<ProfileCard> {
        let cards = self.profiles.iter().map(|saved| {
            let host = saved.addresses.first().and_then(|address| address.host_str());
            ProfileCard {
                id: SourceId::new(&saved.name),
                note: escaped(listed(host.into_iter().chain(saved.read_only.then_some("read-only")))),
                colour: saved.colour,
                needs_terminal: matches!(saved.secret, Some(SecretSource::Command(_))),
            }
        });
        cards.collect()
    }
}
