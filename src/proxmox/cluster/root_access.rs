//! The steps that only `root@pam` may run, and the ways to get that access.

use secrecy::SecretString;

use super::{Cluster, Survey};
use crate::model::{Error, ErrorKind, ShellCommand, Text};
use crate::net::{NodeShell, ShellFault};
use crate::plan::{Permit, Sent};
use crate::proxmox::client::{Client, ROOT, Write};

#[derive(Clone, Debug)]
pub enum RootRoute {
    /// The caller is `root@pam` with a ticket. A token of root's is not enough.
    OwnTicket,
    /// A ticket for this one step, from the password that was given or else by asking for it.
    Password(Option<SecretString>),
    Shell(NodeShell),
}

impl Cluster {
    pub fn shell_to(&self, survey: &Survey, node: &Text) -> Option<NodeShell> {
        self.shell.to_node(node, survey.membership.as_ref().ok().and_then(|membership| membership.address_of(node)))
    }

    /// A route that needs nothing more from the user.
    pub fn ready_root_route(&self, survey: &Survey, node: &Text) -> Option<RootRoute> {
        if self.client.caller() == ROOT {
            Some(RootRoute::OwnTicket)
        } else if self.root_password.is_some() {
            Some(RootRoute::Password(self.root_password.clone()))
        } else {
            self.shell_to(survey, node).map(RootRoute::Shell)
        }
    }
}

impl RootRoute {
    pub fn describe(&self) -> String {
        match self {
            Self::OwnTicket => "with this login".into(),
            Self::Password(Some(_)) => "with the root password that was given".into(),
            Self::Password(None) => "with root's password, which is asked for and not stored".into(),
            Self::Shell(shell) => shell.to_string(),
        }
    }

    /// Logs in, if that is the route. A refusal says how to do the step by hand.
    pub async fn open(&self, client: &Client, command: &ShellCommand, node: &Text) -> Result<RootSession, Error> {
        let password = match self {
            Self::Shell(shell) => return Ok(RootSession::Shell(shell.clone(), command.clone())),
            Self::OwnTicket => None,
            Self::Password(password) => password.clone(),
        };
        let root = client.as_root(password, format!("Only root may do this: {command}. The password is not stored."));
        match root.log_in().await {
            Ok(()) => Ok(RootSession::Ticket(root)),
            Err(why) if why.kind == ErrorKind::Declined => {
                Err(Error::refused(format!("only {ROOT} may do this, and {}", why.message.replacen(ROOT, "it", 1)))
                    .hint(format!(
                        "Set PVEDECK_ROOT_PASSWORD, with PVEDECK_PROFILE if you have several clusters; or set ssh_user in the profile, or run this on {node}:\n  {command}"
                    )))
            }
            Err(why) => Err(why.hint(format!("Check the password, or run this on {node}:\n  {command}"))),
        }
    }
}

/// Root's authority, for one step.
pub enum RootSession {
    Ticket(Client),
    Shell(NodeShell, ShellCommand),
}

impl RootSession {
    /// Sends the write, or runs the command that does the same.
    pub async fn send(self, permit: &Permit, write: &Write) -> Sent {
        match self {
            Self::Ticket(root) => root.write(permit, write).await,
            Self::Shell(shell, command) => run_in_shell(write.check(permit), &shell, &command).await,
        }
    }
}

/// `allowed` is the permit's answer for what the command touches.
pub async fn run_in_shell(allowed: Result<(), Error>, shell: &NodeShell, command: &ShellCommand) -> Sent {
    if let Err(why) = allowed {
        return Sent::Refused(why);
    }
    match shell.run(command).await {
        Ok(_) => Sent::Done,
        Err(ShellFault::Failed(why)) => {
            Sent::Refused(Error::failed(why).hint(format!("The command was: {}", shell.wrap(command))))
        }
        Err(ShellFault::CutOff(why)) => Sent::Unknown(Error::new(ErrorKind::NoAnswer, why)),
    }
}
