//! The profiles that the console can switch between. One that was opened stays so, and asks for no password again.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::{Error, Result, SourceId};
use crate::service::Source;
use crate::tui::event::Event;

/// It may block, to run the command that prints a secret.
pub type Opener = Arc<dyn Fn(&SourceId) -> Result<Source> + Send + Sync>;

#[derive(Clone)]
pub struct Profiles {
    opener: Opener,
    opened: Arc<Mutex<Vec<Source>>>,
}

impl Profiles {
    pub fn new(opener: Opener, opened: Vec<Source>) -> Self {
        Self { opener, opened: Arc::new(Mutex::new(opened)) }
    }

    pub fn get(&self, id: &SourceId) -> Option<Source> {
        self.opened.lock().iter().find(|source| source.id() == id).cloned()
    }

    fn open_one(&self, id: &SourceId) -> Result<Source> {
        if let Some(source) = self.get(id) {
            return Ok(source);
        }
        let source = (self.opener)(id)?;
        self.opened.lock().push(source.clone());
        Ok(source)
    }

    pub async fn open(self, ids: Vec<SourceId>) -> Event {
        let opening = tokio::task::spawn_blocking(move || ids.iter().map(|id| self.open_one(id)).collect());
        Event::Opened(opening.await.unwrap_or_else(|why| vec![Err(Error::failed(why.to_string()))]))
    }
}
