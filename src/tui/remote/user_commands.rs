//! The user's own commands.

use super::Launch;
use crate::tui::overlays::remote_menu::user_command_unavailable;
use crate::tui::prelude::*;

pub fn begin(index: usize, targets: &[Target], cx: &mut Context) {
    let Some(command) = cx.world.user_commands.get(index).cloned() else { return };
    let name = escaped(&command.name);
    if let Some(why) = user_command_unavailable(index, targets, cx.world) {
        return cx.say(Tone::Warning, format!("{name}: {why}"));
    }
    let rows = targets.iter().filter_map(|target| cx.world.find(target)).filter_map(OwnedSubject::of).collect();
    Launch::start(
        format!("{name}: {}", cx.world.label_all(targets)),
        RemoteRequest::UserCommand(command.into(), rows),
        cx,
    );
}
