use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use tokio::time::Instant;

use super::Boot;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::wire::ExecStatus;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    AwaitCloudInit,
    /// The same, and then removing the machine's identity: cloud-init's state, the machine id and the host keys.
    Clean,
}

/// A command through the agent, if one has answered.
pub struct InGuest {
    boot: Boot,
    purpose: Purpose,
    process: OnceLock<Result<(u32, Instant)>>,
}

impl InGuest {
    pub fn new(boot: &Boot, purpose: Purpose) -> Self {
        Self { boot: boot.clone(), purpose, process: OnceLock::new() }
    }

    fn unfinished(&self, why: impl std::fmt::Display) -> Verification {
        match self.purpose {
            Purpose::AwaitCloudInit => {
                Verification::noting(format!("Not verified: that cloud-init has finished ({why})."))
            }
            Purpose::Clean => Verification::not_done(format!("cannot clean it: {why}")),
        }
    }

    fn verdict(&self, ended: &ExecStatus) -> Verification {
        let last_line = |text: &str| text.lines().rfind(|line| !line.trim().is_empty()).map(escaped);
        let words = last_line(ended.errors.raw()).or(last_line(ended.output.raw())).unwrap_or_default();
        let says = |status: &str| ended.output.raw().contains(&format!("status: {status}"));
        match (self.purpose, ended.exitcode.count()) {
            (Purpose::Clean, Some(0)) => {
                Verification::noting("Cleaned: cloud-init's state, the machine id and the host keys.")
            }
            (Purpose::AwaitCloudInit, code) if says("done") || says("degraded done") => {
                self.boot.signs.cloud_init_finished.store(true, Ordering::Relaxed);
                let warnings = if code == Some(0) { "" } else { ", with warnings (see `cloud-init status --long`)" };
                Verification::noting(format!("Verified: cloud-init has finished{warnings}."))
            }
            (Purpose::AwaitCloudInit, _) if says("error") => {
                self.boot.fault("cloud-init has failed; see /var/log/cloud-init-output.log in the guest".into());
                Verification::done()
            }
            _ => self.unfinished(words),
        }
    }
}

impl Step for InGuest {
    fn about(&self) -> StepAbout {
        match self.purpose {
            Purpose::Clean => {
                StepAbout::new("Wait for cloud-init; then clean its state, the machine id and the host keys")
            }
            Purpose::AwaitCloudInit => StepAbout::new("Wait until cloud-init has finished").command(
                ShellCommand::new("qm guest exec")
                    .arg(self.boot.guest.planned.vmid)
                    .arg("--")
                    .arg("cloud-init")
                    .arg("status")
                    .arg("--wait"),
            ),
        }
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        let words: &[&str] = match self.purpose {
            Purpose::AwaitCloudInit => &["cloud-init", "status", "--wait"],
            Purpose::Clean => &["sh", "-c", include_str!("clean.sh")],
        };
        if self.boot.has_agent() {
            let pid = self.boot.client.exec(permit, &self.boot.guest.place(context), words).await;
            self.process.get_or_init(|| pid.map(|pid| (pid, Instant::now())));
        }
        Sent::Done
    }

    async fn verify(&self, context: &Context) -> Result<Verification> {
        let (pid, began) = match self.process.get() {
            None => return Ok(Verification::done()),
            Some(Err(why)) => return Ok(self.unfinished(why)),
            Some(Ok(process)) => *process,
        };
        let (place, deadline) = (self.boot.guest.place(context), self.boot.deadline);
        Ok(match self.boot.client.exec_status(&place, pid).await {
            Ok(status) if status.exited.is_set() => self.verdict(&status),
            _ if began.elapsed() >= deadline => self.unfinished(format_args!("no end within {}", brief(deadline))),
            Err(why) if !why.is_transient() && !why.message.contains("agent is not running") => self.unfinished(why),
            _ => Verification::NotYet("cloud-init to finish".into()),
        })
    }

    fn timeout(&self) -> Duration {
        self.boot.deadline + Duration::from_secs(15)
    }
}
