pub mod draft;
pub mod fields;
pub mod wizard;

use self::wizard::Wizard;
use super::Jobs;
use crate::model::Request;

/// Wizards that hold something typed, kept until their guests exist. The one used last is last.
#[derive(Default)]
pub struct Drafts(Vec<Wizard>);

impl Drafts {
    pub fn keep(&mut self, wizard: &Wizard) {
        self.0.retain(|kept| kept.id != wizard.id);
        self.0.extend(wizard.draft.is_touched().then(|| wizard.clone()));
    }

    pub fn remove_created(&mut self, request: &Request) {
        self.0.retain(|wizard| !wizard.produced(request));
    }

    /// Newest first, without those whose plans are running.
    pub fn waiting<'a>(&'a self, jobs: &'a Jobs) -> impl Iterator<Item = &'a Wizard> {
        let runs =
            |wizard: &Wizard| jobs.running().flat_map(|job| &job.items).any(|item| wizard.produced(&item.request));
        self.0.iter().rev().filter(move |wizard| !runs(wizard))
    }

    /// What quitting would lose.
    pub fn titles(&self, jobs: &Jobs) -> Vec<String> {
        let title = |wizard: &Wizard| match wizard.draft.name() {
            "" => "The draft of a new guest".into(),
            name => format!("The draft of {name}"),
        };
        self.waiting(jobs).map(title).collect()
    }
}
