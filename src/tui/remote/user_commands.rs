//! The user's own commands.

use super::{Launch, RemoteRequest};
use crate::model::own_command::OwnCommand;
use crate::model::{Target, escaped};
use crate::tui::command::Command;
use crate::tui::event::OwnedSubject;
use crate::tui::overlays::MenuItem;
use crate::tui::state::World;
use crate::tui::view::{Context, READ_ONLY, Tone};

fn suits(command: &OwnCommand, targets: &[Target], world: &World) -> bool {
    !targets.is_empty() && targets.iter().all(|target| world.find(target).is_some_and(|row| command.suits(row)))
}

pub fn unavailable(index: usize, targets: &[Target], world: &World) -> Option<String> {
    let why = match world.user_commands.get(index)? {
        command if !suits(command, targets, world) => "not for what is selected",
        command if targets.len() > 1 && !command.many => "it takes one guest at a time",
        _ if targets.iter().filter_map(|target| world.cluster(target.source())).any(|it| it.read_only) => READ_ONLY,
        _ => return None,
    };
    Some(why.into())
}

/// The action menu's row for those that suit this kind of row.
pub fn menu_group(targets: &[Target], world: &World) -> Option<MenuItem> {
    let suiting = world.user_commands.iter().enumerate().filter(|(_, command)| suits(command, targets, world));
    let item = |(index, command): (usize, &OwnCommand)| {
        let note = escaped(format!("{} {}", command.program, command.arguments.join(" ")));
        MenuItem::new(Command::User(index), escaped(&command.name), note).unless(unavailable(index, targets, world))
    };
    let mut members: Vec<_> = suiting.map(item).collect();
    if members.len() > 1 { Some(MenuItem::group("Yours".into(), members)) } else { members.pop() }
}

pub fn begin(index: usize, targets: &[Target], cx: &mut Context) {
    let Some(command) = cx.world.user_commands.get(index).cloned() else { return };
    let name = escaped(&command.name);
    if let Some(why) = unavailable(index, targets, cx.world) {
        return cx.say(Tone::Warning, format!("{name}: {why}"));
    }
    let rows = targets.iter().filter_map(|target| cx.world.find(target)).filter_map(OwnedSubject::of).collect();
    Launch::start(
        format!("{name}: {}", cx.world.label_all(targets)),
        RemoteRequest::UserCommand(command.into(), rows),
        cx,
    );
}
