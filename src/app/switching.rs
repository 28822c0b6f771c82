//! How the console opens the profiles that it was not started with.

use std::sync::{Arc, Mutex, PoisonError};

use super::simulation::Demo;
use crate::config::{Environment, Flags, ProfileCard, Settings, select_profiles};
use crate::model::{Colour, Error, SourceId};
use crate::service::{self, Prompter};
use crate::tui::Opener;

/// As `--profile NAME` would. Of the other flags only `--read-only` holds: those for trust were meant for another server.
pub fn saved(settings: Arc<Settings>, read_only: bool, prompter: Arc<dyn Prompter>) -> Opener {
    Arc::new(move |id: &SourceId| {
        let flags = Flags { profiles: vec![id.name().raw().into()], read_only, ..Flags::default() };
        let profile = select_profiles(&flags, &Environment::of_process(), &settings)?.pop();
        service::open(profile.ok_or_else(|| Error::usage(format!("there is no profile '{id}'")))?, prompter.clone())
    })
}

/// The demo has a second cluster, which starts when it is first chosen.
pub fn demo_cards() -> Vec<ProfileCard> {
    let card =
        |name, colour| ProfileCard { note: "simulated".into(), colour, ..ProfileCard::plain(SourceId::new(name)) };
    vec![card("demo", None), card("production", Some(Colour::Numbered(1)))]
}

pub fn demo(settings: Arc<Settings>, read_only: bool, prompter: Arc<dyn Prompter>) -> Opener {
    let running = Mutex::new(Vec::new());
    Arc::new(move |id: &SourceId| {
        let demo = Demo::second(id, &Flags { read_only, ..Flags::default() })?;
        let source = service::open(settings.applied_to(demo.profile.clone()), prompter.clone());
        running.lock().unwrap_or_else(PoisonError::into_inner).push(demo);
        source
    })
}
