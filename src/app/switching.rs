//! How the console opens the profiles that it was not started with.

use std::sync::Arc;

use parking_lot::Mutex;

use super::simulation::Demo;
use crate::config::{Environment, Flags, ProfileCard, Settings, select_further_profile};
use crate::model::{Colour, SourceId};
use crate::service::{self, Prompter};
use crate::tui::Opener;

/// `flags` are those that the console was started with.
pub fn saved(settings: Arc<Settings>, flags: Flags, prompter: Arc<dyn Prompter>) -> Opener {
    Arc::new(move |id: &SourceId| {
        let profile = select_further_profile(id.name().raw(), &flags, &Environment::of_process(), &settings)?;
        service::open(profile, prompter.clone())
    })
}

/// The demo has a second cluster, which starts when it is first chosen.
pub fn demo_cards() -> Vec<ProfileCard> {
    let card =
        |name, colour| ProfileCard { note: "simulated".into(), colour, ..ProfileCard::plain(SourceId::new(name)) };
    vec![card("demo", None), card("production", Some(Colour::Numbered(1)))]
}

pub fn demo(settings: Arc<Settings>, flags: Flags, prompter: Arc<dyn Prompter>) -> Opener {
    let running = Mutex::new(Vec::new());
    Arc::new(move |id: &SourceId| {
        let demo = Demo::second(id, &flags)?;
        let source = service::open(settings.applied_to(demo.profile.clone()), prompter.clone());
        running.lock().push(demo);
        source
    })
}
