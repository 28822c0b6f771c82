//! Commands inside a guest, through its agent.

use super::{Client, GuestLocation, Write};
use crate::model::{Error, GuestCommand, Result};
use crate::plan::Permit;
use crate::proxmox::wire::{self, ExecStarted, ExecStatus};

impl Client {
    /// Starts a command, without a shell, and gives its pid.
    pub async fn exec(&self, permit: &Permit, place: &GuestLocation, words: &[&str]) -> Result<u32> {
        let words = words.iter().map(ToString::to_string).collect();
        self.exec_with_input(permit, place, &GuestCommand { words, input: None }).await
    }

    pub async fn exec_with_input(&self, permit: &Permit, place: &GuestLocation, command: &GuestCommand) -> Result<u32> {
        // The server makes one byte of each character.
        let input = command.input.as_ref().map(|bytes| bytes.iter().copied().map(char::from).collect::<String>());
        let write = Write::post(place.path("agent/exec")).optional("input-data", input);
        let write = command.words.iter().fold(write, |write, word| write.param("command", word));
        write.check(permit)?;
        let started: ExecStarted = wire::decode(&self.exchange(&write.0).await.map_err(explain_cut_off)?)?;
        started.pid.count().ok_or_else(|| Error::failed("the agent returned no process id"))
    }

    /// The agent forgets a command once it has reported that the command has ended.
    pub async fn exec_status(&self, place: &GuestLocation, pid: u32) -> Result<ExecStatus> {
        self.get(place.path("agent/exec-status").param("pid", pid)).await
    }
}

/// The agent puts a program that it cannot start in curly quotes. The server fails to send those, and cuts the call off.
fn explain_cut_off(why: Error) -> Error {
    match why.message.ends_with("Broken pipe") {
        true => Error::failed("the agent could not start the program, which the guest probably lacks")
            .hint("The command does not go through a shell. To use one, run: sh -c '…'"),
        false => why,
    }
}
