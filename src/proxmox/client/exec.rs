//! Commands inside a guest, through its agent.

use super::{Client, Place, Write};
use crate::model::{Error, Result};
use crate::plan::Permit;
use crate::proxmox::wire::{self, ExecStarted, ExecStatus};

impl Client {
    /// Starts a command, without a shell, and gives its pid.
    pub async fn exec(&self, _permit: &Permit, place: &Place, words: &[&str]) -> Result<u32> {
        let write =
            words.iter().fold(Write::post(place.path("agent/exec")), |write, word| write.param("command", word));
        let started: ExecStarted = wire::decode(&self.exchange(&write.0).await?)?;
        started.pid.count().ok_or_else(|| Error::failed("the agent names no process"))
    }

    /// The agent forgets a command once it has told of its end.
    pub async fn exec_status(&self, place: &Place, pid: u32) -> Result<ExecStatus> {
        self.get(place.path("agent/exec-status").param("pid", pid)).await
    }
}
