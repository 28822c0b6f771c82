//! What the wizard asks of the runtime, and the replies.

use std::path::PathBuf;
use std::sync::Arc;

use super::Effect;
use crate::model::{CreateOptions, Result, SourceId, Spec};

#[derive(Debug)]
pub enum WizardEffect {
    CreateOptions(SourceId, Box<Spec>),
    Save { source: SourceId, spec: Box<Spec>, file: PathBuf, replace: bool },
}

pub enum WizardReply {
    /// With the draft that they are for.
    CreateOptions(SourceId, Box<Spec>, Result<Arc<CreateOptions>>),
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
