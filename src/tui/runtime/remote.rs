//! The I/O of going into a guest or a node.

use std::io;
use std::sync::Arc;

use crossterm::event::{Event as TerminalEvent, EventStream, KeyEventKind};
use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::{Console, FRAME_GAP, Sender, until};
use crate::model::Obstacle;
use crate::service::{self, Source, TerminalStream};
use crate::tui::appearance::Key;
use crate::tui::event::Event;
use crate::tui::prelude::*;
use crate::tui::remote::Session;

pub async fn run(request: RemoteRequest, serial: u64, sources: Vec<Source>, events: Sender) {
    let send = |event| _ = events.send(Event::Broadcast(Broadcast::Remote(serial, event)));
    send(perform(request, &sources, &send).await.unwrap_or_else(RemoteEvent::Refused));
}

fn source_of<'a>(row: Subject<'_>, sources: &'a [Source]) -> Result<&'a Source> {
    let target = row.target();
    let source = sources.iter().find(|source| source.id() == target.source());
    source.ok_or_else(|| Error::refused(format!("{} is no longer in view", target.source())))
}

async fn perform(
    request: RemoteRequest,
    sources: &[Source],
    send: &(impl Fn(RemoteEvent) + Sync),
) -> Result<RemoteEvent, Obstacle> {
    Ok(match request {
        RemoteRequest::Console(row) => {
            let source = source_of(row.subject(), sources)?;
            let TerminalStream { input, mut output, is_serial } = source.console(row.subject()).await?;
            send(RemoteEvent::Opened(input, is_serial));
            let turns = Arc::new(Semaphore::new(2));
            loop {
                match (turns.clone().acquire_owned().await, output.recv().await) {
                    (Ok(_turn), Some(Ok(bytes))) => send(RemoteEvent::Printed { bytes, _turn }),
                    (_, last) => break RemoteEvent::Closed(last.and_then(Result::err)),
                }
            }
        }
        RemoteRequest::Exec(guest, command) => {
            RemoteEvent::Executed(source_of(Subject::Guest(&guest), sources)?.execute(&guest, &command).await?)
        }
        RemoteRequest::Ssh(row) => {
            RemoteEvent::Program(source_of(row.subject(), sources)?.ssh_login(row.subject()).await?.program(&[])?)
        }
        RemoteRequest::Web(row) => {
            let page = source_of(row.subject(), sources)?.web_page(row.subject())?;
            RemoteEvent::Browsed(escaped(&page), service::browse(&page))
        }
        RemoteRequest::UserCommand(command, rows) => {
            let mut facts = Vec::new();
            for row in &rows {
                facts.push(source_of(row.subject(), sources)?.facts_for(&command, row.subject()).await?);
            }
            RemoteEvent::Program(command.program_for(&facts)?)
        }
    })
}

impl Console {
    /// Shows one console and nothing else. Gives its last line where the far end hung up.
    pub async fn attach(
        mut self,
        line: TerminalStream,
        title: &str,
        source: &Source,
    ) -> io::Result<Result<Option<String>>> {
        // Nothing here takes a click, so the mouse is left to the terminal's own selection.
        self.mouse = false;
        let mut terminal = self.take_terminal()?;
        let TerminalStream { input, mut output, is_serial } = line;
        let (mut keyboard, mut session) = (EventStream::new(), Session::new(input, is_serial));
        let colour = self.profiles.iter().find(|card| card.id == *source.id()).and_then(|card| card.colour);
        let (title, style) =
            (format!("{title} in {}", source.id()), colour.map_or(self.theme.badge, |it| self.theme.flag(it)));
        let (mut pressed, mut is_dirty, mut next_frame) = (Vec::new(), true, None);
        loop {
            tokio::select! {
                biased;
                event = keyboard.next() => match event.transpose()? {
                    None => return Ok(Ok(None)),
                    Some(TerminalEvent::Paste(text)) => session.input(Input::Paste(text)),
                    Some(TerminalEvent::Key(key)) if key.kind != KeyEventKind::Release => {
                        pressed.push(Key::from(key));
                        match self.keymap.lookup(Scope::Console, &pressed) {
                            Lookup::Pending => continue,
                            Lookup::Command(Command::Leave) => return Ok(Ok(None)),
                            Lookup::Command(command) => session.input(Input::Command(command)),
                            Lookup::Unbound => pressed.iter().for_each(|key| session.input(Input::Key((*key).into()))),
                        }
                        pressed.clear();
                    }
                    Some(_) => {}
                },
                Some(Event::Terminate) = self.events.recv() => return Ok(Ok(None)),
                () = until(next_frame), if is_dirty => {
                    let status = session.status(&self.keymap);
                    terminal.draw(|buffer| {
                        session.draw(buffer.area, buffer, (&title, style), &status);
                        self.theme.finish(buffer);
                    })?;
                    (is_dirty, next_frame) = (false, Some(Instant::now() + FRAME_GAP));
                    continue;
                }
                printed = output.recv() => match printed {
                    Some(Ok(bytes)) => session.print(&bytes),
                    Some(Err(why)) => return Ok(Err(why)),
                    None => return Ok(Ok(session.last_line())),
                },
            }
            is_dirty = true;
        }
    }
}
