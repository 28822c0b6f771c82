//! What the wizard asks of the runtime, and the replies.

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::{Offerings, Result, SourceId, Spec};
use crate::tui::event::Effect;

#[derive(Debug)]
pub enum WizardEffect {
    Offerings(SourceId, Box<Spec>),
    Save { source: SourceId, spec: Box<Spec>, file: PathBuf, replace: bool },
}

pub enum WizardReply {
    /// With the draft that they are for.
    Offerings(SourceId, Box<Spec>, Result<Arc<Offerings>>),
    Saved(Result<Saved>),
}

pub enum Saved {
    To {
        file: PathBuf,
        source: SourceId,
    },
    /// Nothing was written.
    Exists(PathBuf),
}

impl From<WizardEffect> for Effect {
    fn from(effect: WizardEffect) -> Self {
        Self::Wizard(effect)
    }
}
