//! The ways to connect to a guest or a node. All except the web interface are refused here in read-only mode.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use url::Url;

use super::{Source, TerminalStream};
use crate::model::user_command::{ADDRESS, RowFacts, UserCommand, facts_of};
use crate::model::{
    AccessMethod, Availability, Error, ExecResult, Guest, GuestCommand, GuestStatus, Obstacle, Program, Result,
    SshLogin, Subject, Text,
};

impl Source {
    /// No I/O.
    pub fn access_methods(&self, subject: Subject<'_>) -> Vec<Availability> {
        let mut access_methods = self.system.access_methods(subject);
        if let Err(why) = self.gate.permit() {
            access_methods
                .iter_mut()
                .filter(|it| it.method != AccessMethod::Web)
                .for_each(|it| it.unavailable = Some(why.to_string()));
        }
        access_methods
    }

    pub async fn console(&self, subject: Subject<'_>) -> Result<TerminalStream, Obstacle> {
        self.system.console(subject, &self.gate.permit()?).await
    }

    /// Waits for the command's end. Dropping it leaves the command running.
    pub async fn execute(&self, guest: &Guest, command: &GuestCommand) -> Result<ExecResult> {
        self.system.execute(guest, command, &self.gate.permit()?).await
    }

    pub async fn ssh_login(&self, subject: Subject<'_>) -> Result<SshLogin> {
        self.gate.permit()?;
        match subject {
            Subject::Node(node) => Ok(self.system.node_login(node).await),
            Subject::Guest(guest) => {
                let (address, user) = self.address_of(guest).await?;
                Ok(SshLogin { user, host: address.to_string().into() })
            }
            _ => Err(Error::usage("only guests and nodes have an address")),
        }
    }

    /// What one of the user's own commands is told of a row.
    pub async fn facts_for(&self, command: &UserCommand, subject: Subject<'_>) -> Result<RowFacts> {
        self.gate.permit()?;
        let mut facts = facts_of(subject);
        if command.needs_address() {
            facts.insert(ADDRESS, self.ssh_login(subject).await?.host.raw().into());
        }
        Ok(facts)
    }

    async fn address_of(&self, guest: &Guest) -> Result<(IpAddr, Option<Text>)> {
        let network = self.system.network(guest, true).await?;
        match network.main_address() {
            Some(address) => Ok((address, network.user)),
            None if guest.status == GuestStatus::Stopped => {
                Err(Error::refused(format!("{} is not running", guest.label())))
            }
            None => {
                let why = network.silence.unwrap_or("it reports none".into());
                Err(Error::refused(format!("no address of {} is known: {why}", guest.label()))
                    .hint("Its console needs no address."))
            }
        }
    }

    /// No I/O.
    pub fn web_page(&self, subject: Subject<'_>) -> Result<Url> {
        self.system.web_page(subject).ok_or_else(|| Error::refused("it has no page in a web interface"))
    }
}

/// Shows a page in the desktop's browser, without waiting for that.
pub fn browse(page: &Url) -> Result<()> {
    let start = |opener: &std::process::Command| {
        let arguments = opener.get_args().map(OsStr::to_string_lossy);
        let mut command = Program::new(opener.get_program().to_string_lossy(), arguments).command();
        // In a group of its own, so that Ctrl-C here does not end the browser.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().ok()
    };
    let started = open::commands(page.as_str()).iter().find_map(start);
    let mut opener =
        started.ok_or_else(|| Error::failed("cannot open a browser: no program such as xdg-open is installed"))?;
    std::thread::spawn(move || opener.wait());
    Ok(())
}
