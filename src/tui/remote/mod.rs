//! Going into a guest or a node: its console, SSH, a command through its agent, and its web page.

mod console_page;
mod escape_translator;
mod exec;
mod key_encoding;
mod launch;
mod session;
pub mod user_commands;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

pub use self::session::Session;
use self::{console_page::ConsolePage, exec::ExecDialog, launch::Launch};
use super::command::Command;
use super::event::OwnedSubject;
use super::overlays::MenuItem;
use super::state::World;
use super::view::{Context, Tone};
use crate::model::own_command::OwnCommand;
use crate::model::{Error, Executed, Guest, GuestCommand, Obstacle, Opening, Program, Result, Target, Way};
use crate::service::LineInput;

pub const CONSOLE: Command = Command::Remote(Way::Console);

#[derive(Debug)]
pub enum RemoteRequest {
    Console(OwnedSubject),
    Exec(Box<Guest>, GuestCommand),
    Ssh(OwnedSubject),
    Web(OwnedSubject),
    UserCommand(Box<OwnCommand>, Vec<OwnedSubject>),
}

pub enum RemoteEvent {
    /// With whether it is a serial line.
    Opened(mpsc::Sender<LineInput>, bool),
    /// No more is read until the permit is dropped.
    Printed {
        bytes: Bytes,
        _turn: OwnedSemaphorePermit,
    },
    Closed(Option<Error>),
    Refused(Obstacle),
    Executed(Executed),
    /// It is ready to be given the terminal.
    Program(Program),
    /// The page's address, and whether a browser took it.
    Browsed(String, Result<()>),
}

fn openings(targets: &[Target], world: &World) -> Vec<Opening> {
    let [target] = targets else { return Vec::new() };
    world.cluster(target.source()).zip(world.find(target)).map(|(cluster, row)| (cluster.ways)(row)).unwrap_or_default()
}

/// Why this way cannot be taken into what is selected.
pub fn unavailable(way: Way, targets: &[Target], world: &World) -> Option<String> {
    let opening = openings(targets, world).into_iter().find(|opening| opening.way == way);
    opening.map_or(Some("not for what is selected".into()), |opening| opening.unavailable)
}

/// Whether its console is worth a hint.
pub fn has_console(target: &Target, world: &World) -> bool {
    let is_off = matches!(world.find(target), Some(crate::model::Subject::Guest(guest)) if !guest.status.is_up());
    !is_off && unavailable(Way::Console, std::slice::from_ref(target), world).is_none()
}

fn words(way: Way) -> (&'static str, &'static str) {
    match way {
        Way::Console => ("Console", "Open its console or shell here"),
        Way::Ssh => ("SSH", "Log in with your own ssh"),
        Way::Exec => ("Run a command", "Through its agent"),
        Way::Web => ("Web interface", "Open its page in a browser"),
    }
}

/// The action menu's row for all of these.
pub fn menu_group(targets: &[Target], world: &World) -> Option<MenuItem> {
    let item = |Opening { way, unavailable }| {
        let (label, note) = words(way);
        MenuItem::new(Command::Remote(way), label, note).unless(unavailable)
    };
    let members: Vec<_> = openings(targets, world).into_iter().map(item).collect();
    (!members.is_empty()).then(|| MenuItem::group("Connect".into(), members))
}

pub fn begin(way: Way, targets: &[Target], cx: &mut Context) {
    let resource = targets.first().and_then(|target| cx.world.find(target)).and_then(OwnedSubject::of);
    let (resource, title) = match (unavailable(way, targets, cx.world), resource) {
        (None, Some(resource)) => (resource, cx.world.label(&targets[0])),
        (why, _) => return cx.say(Tone::Warning, format!("{}: {}", words(way).0, why.unwrap_or_default())),
    };
    match (way, resource) {
        (Way::Console, resource) => cx.page(ConsolePage::new(resource)),
        (Way::Exec, OwnedSubject::Guest(guest)) => cx.overlay(ExecDialog::new(title, guest)),
        (Way::Exec, _) => {}
        (Way::Ssh, resource) => Launch::start(format!("SSH to {title}"), RemoteRequest::Ssh(resource), cx),
        (Way::Web, resource) => Launch::start(format!("Web page of {title}"), RemoteRequest::Web(resource), cx),
    }
}
