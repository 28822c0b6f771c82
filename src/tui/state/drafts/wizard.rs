//! The wizard's state, which outlives its dialog.

use std::collections::BTreeSet;

use ratatui::layout::Rect;

use super::draft::Draft;
use super::fields::Field;
use crate::model::{Error, Request, SourceId, Spec, SpecKey as Key};

#[derive(Clone)]
pub struct Wizard {
    pub id: u64,
    pub source: SourceId,
    pub draft: Draft,
    pub step: usize,
    pub focus: Field,
    /// Which of the focused field's choices is selected. With none, the text stands as typed.
    pub choice: Option<usize>,
    /// An empty field is only a fault once the user has tried to go on without it.
    pub missed: BTreeSet<Key>,
    pub mode: Mode,
    pub options_state: OptionsState,
    /// Where things were last drawn.
    pub click_targets: Vec<(Rect, ClickTarget)>,
    pub asked: Option<Spec>,
    /// The question that the draft's offerings answer.
    pub answered: Option<Spec>,
    pub opened_on: Option<String>,
}

impl Wizard {
    pub fn new(id: u64, source: SourceId) -> Self {
        Self {
            id,
            source,
            draft: Draft::default(),
            step: 0,
            focus: Field::Key(Key::Name),
            choice: None,
            missed: BTreeSet::new(),
            mode: Mode::Plain,
            options_state: OptionsState::Waiting,
            click_targets: Vec::new(),
            asked: None,
            answered: None,
            opened_on: None,
        }
    }

    pub fn produced(&self, request: &Request) -> bool {
        *request.target.source() == self.source
            && request.spec.as_ref().is_some_and(|spec| spec.name.eq_ignore_ascii_case(self.draft.name()))
    }
}

/// What lasts until the next key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Reopened,
    AboutToClear,
    /// The user reached the review before the cluster's first answer, on which the review depends.
    AwaitingReview,
}

#[derive(Clone)]
pub enum OptionsState {
    Waiting,
    Received,
    Failed(Error),
}

#[derive(Clone, Copy)]
pub enum ClickTarget {
    Step(usize),
    Field(Field),
    Choice(usize),
}
