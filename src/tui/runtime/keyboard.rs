//! The terminal's input, which is not read while a program has the terminal.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::EventStream;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};

use super::terminal::Terminal;
use crate::model::{Program, Result};
use crate::tui::event::{Event, Pause};

pub enum Keyboard {
    Ours(EventStream),
    /// Until this work ends. Polls and plans go on meanwhile.
    Lent(BoxFuture<'static, Event>),
}

impl Keyboard {
    pub fn new() -> Self {
        Self::Ours(EventStream::new())
    }

    pub fn is_ours(&self) -> bool {
        matches!(self, Self::Ours(_))
    }

    /// Whether input has piled up. Unlike a wait for it, asking wakes no other thread.
    pub fn has_more(&self) -> io::Result<bool> {
        crossterm::event::poll(Duration::ZERO)
    }

    pub fn lend(&mut self, terminal: &mut Terminal, work: impl Future<Output = Event> + Send + 'static) {
        *self = Self::Lent(work.boxed());
        terminal.lend();
    }

    /// Dropping it loses nothing.
    pub async fn next(&mut self, terminal: &mut Terminal) -> io::Result<Event> {
        match self {
            Self::Ours(input) => Ok(input.next().await.transpose()?.map_or(Event::Terminate, Event::Terminal)),
            Self::Lent(work) => {
                let event = work.await;
                terminal.take_back()?;
                *self = Self::new();
                Ok(event)
            }
        }
    }
}

/// Runs a program on the plain terminal.
pub async fn run(program: Program, pause: Pause) -> Result<()> {
    let status = tokio::process::Command::from(program.command()).status().await;
    if status.as_ref().is_ok_and(|status| pause == Pause::Always || !status.success()) {
        let wait = || {
            write!(io::stderr(), "\nPress Enter to return to pvedeck. ")?;
            io::stdin().read_line(&mut String::new())
        };
        let _ = tokio::task::spawn_blocking(wait).await;
    }
    program.outcome(status)
}

/// Runs the user's editor on this text, and gives what was saved.
pub async fn edit(text: String) -> Result<String> {
    let scratch = crate::config::Scratch::holding(&text)?;
    run(scratch.editor()?, Pause::OnFailure).await?;
    scratch.read().map_err(|why| why.hint(scratch.keep()))
}
