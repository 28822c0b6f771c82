//! What these dialogs ask of the runtime, and what they hear back.

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::{Offerings, Result, SourceId, Spec};
use crate::service::Entry;
use crate::tui::event::Effect;

#[derive(Debug)]
pub enum Errand {
    Offerings(SourceId, Box<Spec>),
    Save { source: SourceId, spec: Box<Spec>, file: PathBuf, replace: bool },
    Unfinished(Occasion),
    Keep(Box<Entry>),
}

pub enum Reply {
    /// With the draft that they are for.
    Offerings(SourceId, Box<Spec>, Result<Arc<Offerings>>),
    Saved(Result<Saved>),
    /// Those of every source.
    Unfinished(Occasion, Vec<Entry>),
    Kept(Result<()>),
}

/// Why the journal is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Start,
    Asked,
}

pub enum Saved {
    To {
        file: PathBuf,
        source: SourceId,
    },
    /// Nothing was written.
    Exists(PathBuf),
}

impl From<Errand> for Effect {
    fn from(errand: Errand) -> Self {
        Self::Wizard(errand)
    }
}
