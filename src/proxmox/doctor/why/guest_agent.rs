//! Asks a VM's agent about its filesystems, with reads alone.

use super::facts::Inside;
use super::read::{get, soon};
use super::wire::{AgentInfo, Filesystem};
use crate::model::{Known, known};
use crate::proxmox::client::{Client, GuestLocation, Ping};
use crate::proxmox::wire::{AgentAnswer, GuestConfig, Rows};

pub const SILENT: &str = "its guest agent does not answer";

pub async fn ask(client: &Client, place: &GuestLocation, config: &Known<GuestConfig>) -> Known<Inside> {
    const NO_AGENT: &str = "it has no guest agent";
    if !place.is_vm() || !config.as_ref()?.agent_enabled() {
        return Err(NO_AGENT.into());
    }
    match known(soon(client.ping(place)).await)? {
        Ping::Answered => {}
        Ping::Silent => return Err(SILENT.into()),
        Ping::OptionOff => return Err(NO_AGENT.into()),
        Ping::GuestNotRunning => return Err("the guest is not running".into()),
    }
    let refusal = match soon(client.get::<AgentAnswer<Rows<Filesystem>>>(place.path("agent/get-fsinfo"))).await {
        Ok(answer) => match answer.result.0 {
            Some(filesystems) => return Ok(Inside::Thawed(filesystems.rows)),
            None => "its guest agent refuses to list filesystems".into(),
        },
        Err(why) if why.is_transient() => return Err(why.to_string()),
        Err(why) => why.to_string(),
    };
    // A frozen agent refuses in the same words as one whose administrator blocked the command.
    let info: AgentAnswer<AgentInfo> = get(client, place.path("agent/info")).await?;
    info.result.0.filter(AgentInfo::is_frozen).map(|_| Inside::Frozen).ok_or(refusal)
}
