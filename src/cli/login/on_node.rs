//! Run as root on a node, `login` can make its own token.

use serde::Deserialize;

use crate::cli::prelude::*;
use crate::config::{Credentials, Token};
use crate::net::{NodeShell, ShellFault, api_roots};
use crate::service::own_token_command;

pub const ADDRESS: &str = "127.0.0.1:8006";
pub const CLUSTER_CA: &str = "/etc/pve/pve-root-ca.pem";

pub struct OwnNode {
    pub name: String,
}

/// This machine, if it is a node, we are its root, and no other machine was named.
pub fn detect(given_address: Option<&str>) -> Option<OwnNode> {
    let has_pveum = std::env::split_paths(&std::env::var_os("PATH")?).any(|folder| folder.join("pveum").is_file());
    let is_here = |address| {
        api_roots(address)
            .is_ok_and(|roots| roots.iter().all(|root| matches!(root.host_str(), Some("127.0.0.1" | "localhost"))))
    };
    let name = rustix::system::uname().nodename().to_string_lossy().split('.').next()?.to_owned();
    (rustix::process::geteuid().is_root() && has_pveum && given_address.is_none_or(is_here)).then_some(OwnNode { name })
}

impl OwnNode {
    pub fn is_accepted(&self, global: &Global) -> bool {
        let question = format!("This is the node {}. Make a token of root@pam for pvedeck?", escaped(&self.name));
        !global.dry_run && (global.yes || ask::confirm(&question))
    }

    /// Takes the first free name, since the secret of a token that exists cannot be read again.
    pub async fn make_token(&self) -> Result<Credentials> {
        #[derive(Deserialize)]
        struct NewToken {
            value: String,
        }
        let names = std::iter::once("pvedeck".into()).chain((2..20).map(|number| format!("pvedeck{number}")));
        for name in names {
            let printed = match NodeShell::Local.run(&own_token_command(&name)).await {
                Ok(printed) => printed,
                Err(ShellFault::Failed(why)) if why.contains("already exists") => continue,
                Err(ShellFault::Failed(why) | ShellFault::CutOff(why)) => return Err(Error::failed(why)),
            };
            remark(format_args!(
                "Made the token root@pam!{name}. To revoke it: pveum user token remove root@pam {name}"
            ));
            let made: NewToken =
                serde_json::from_str(&printed).map_err(|_| Error::failed("pveum printed no secret"))?;
            return Token::from_parts(&format!("root@pam!{name}"), &made.value.into())
                .map(Credentials::Token)
                .map_err(Error::failed);
        }
        Err(Error::failed("root@pam has too many tokens named pvedeck; remove those that are not in use"))
    }
}
