//! The user's own commands.

use super::{Launch, RemoteRequest};
use crate::model::own_command::OwnCommand;
use crate::model::{counted, escaped};
use crate::tui::command::Command;
use crate::tui::event::OwnedSubject;
use crate::tui::overlays::MenuItem;
use crate::tui::state::{Pick, World};
use crate::tui::view::{Context, READ_ONLY, Tone};

fn suits(command: &OwnCommand, picks: &[Pick], world: &World) -> bool {
    !picks.is_empty() && picks.iter().all(|pick| world.find(pick).is_some_and(|row| command.suits(row)))
}

pub fn unavailable(index: usize, picks: &[Pick], world: &World) -> Option<String> {
    let why = match world.user_commands.get(index)? {
        command if !suits(command, picks, world) => "not for what is selected",
        command if picks.len() > 1 && !command.many => "it takes one guest at a time",
        _ if picks.iter().filter_map(|pick| world.cluster(pick.source())).any(|it| it.read_only) => READ_ONLY,
        _ => return None,
    };
    Some(why.into())
}

/// The action menu's row for those that suit this kind of row.
pub fn menu_group(picks: &[Pick], world: &World) -> Option<MenuItem> {
    let suiting = world.user_commands.iter().enumerate().filter(|(_, command)| suits(command, picks, world));
    let item = |(index, command): (usize, &OwnCommand)| {
        let note = escaped(format!("{} {}", command.program, command.arguments.join(" ")));
        MenuItem::new(Command::User(index), escaped(&command.name), note).unless(unavailable(index, picks, world))
    };
    let mut members: Vec<_> = suiting.map(item).collect();
    if members.len() > 1 { Some(MenuItem::group("Yours".into(), members)) } else { members.pop() }
}

pub fn begin(index: usize, picks: &[Pick], cx: &mut Context) {
    let Some(command) = cx.world.user_commands.get(index).cloned() else { return };
    let name = escaped(&command.name);
    if let Some(why) = unavailable(index, picks, cx.world) {
        return cx.say(Tone::Warning, format!("{name}: {why}"));
    }
    let rows = picks.iter().filter_map(|pick| cx.world.find(pick)).filter_map(OwnedSubject::of).collect();
    let whom = if let [pick] = picks { cx.world.label(pick) } else { counted(picks.len(), "guest") };
    Launch::start(format!("{name}: {whom}"), RemoteRequest::UserCommand(command.into(), rows), cx);
}
