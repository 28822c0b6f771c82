//! What a shutdown and a reboot share. The daemon's answer says only that the guest was asked.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::prelude::*;
use crate::libvirt::client::sent;
use crate::libvirt::rpc::fault;
use crate::model::AgentState;
use crate::model::operations::power::{GRACE, STOP};
use crate::plan::{Permit, Sent};

const DEFAULT_GRACE: Duration = Duration::from_secs(180);
/// Through the agent, the daemon answers only once the guest is down.
const TIME_TO_ASK: Duration = Duration::from_secs(10);
const BY_ACPI: u32 = 1;
const BY_AGENT: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Off,
    Reset,
}

/// Adds the step. If that goes through the agent, gives where it notes the last event from before it asks.
pub async fn ask(
    host: &Host,
    request: &Request,
    inspected: &InspectedDomain,
    goal: Goal,
    plan: &mut Plan,
) -> Result<Option<Arc<AtomicU64>>> {
    let grace = request.optional(&GRACE)?.unwrap_or(DEFAULT_GRACE);
    let status = inspected.status();
    plan.require(*status == GuestStatus::Running, "running", format!("it is {status}, so it cannot be asked"));
    let agent = inspected.ask_agent(host).await;
    let has_agent = matches!(agent, AgentState::Answering(_));
    match agent {
        AgentState::Answering(_) => plan.pass("its agent answers"),
        AgentState::Silent => plan.warn("its agent does not answer, so its power button is pressed instead"),
        AgentState::Unknown(why) => plan.not_checked(format!("whether its agent answers: {why}")),
        _ => {}
    }
    let (verb, words) = if goal == Goal::Off { ("shutdown", "shut down") } else { ("reboot", "reboot") };
    let (mode, way, path) =
        if has_agent { (BY_AGENT, "agent", "through its agent") } else { (BY_ACPI, "acpi", "with ACPI") };
    let command = host.virsh_on(verb, inspected.domain()).option("mode", way);
    let (about, asked_at) =
        (StepAbout::new(format!("Ask it to {words}, {path}")).command(command), Arc::<AtomicU64>::default());
    let (client, domain) = (host.client.clone(), inspected.domain().clone());
    plan.step(Ask { client, domain, about, goal, mode, grace, asked_at: asked_at.clone() });
    plan.suggest_on_failure("Cut its power", inspected.request(&STOP));
    Ok(has_agent.then_some(asked_at))
}

struct Ask {
    client: Arc<Client>,
    domain: Domain,
    about: StepAbout,
    goal: Goal,
    mode: u32,
    grace: Duration,
    asked_at: Arc<AtomicU64>,
}

impl Step for Ask {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        // The connection on which events arrive must be open first.
        if let Err(why) = self.client.machine().await {
            return Sent::Refused(why);
        }
        self.asked_at.store(self.client.events.last_number(), Ordering::Relaxed);
        let procedure = if self.goal == Goal::Off { writes::SHUT_DOWN } else { writes::REBOOT };
        match self.client.write_within(TIME_TO_ASK, permit, &procedure, &(self.domain.clone(), self.mode)).await {
            // An agent that goes down with its guest may not get to answer.
            Err(why) if fault::is_of_silent_agent(&why) => Sent::Unknown(why),
            asked => sent(asked),
        }
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        let was_reset =
            self.client.events.since_reset(self.domain.uuid, self.asked_at.load(Ordering::Relaxed)).is_some();
        Ok(match (self.goal, self.client.status(&self.domain).await?) {
            (Goal::Off, GuestStatus::Stopped) => Verification::done(),
            (Goal::Reset, GuestStatus::Stopped) => Verification::not_done("it has turned itself off instead"),
            (Goal::Reset, GuestStatus::Running) if was_reset && self.mode == BY_AGENT => Verification::done(),
            (Goal::Reset, GuestStatus::Running) if was_reset => {
                Verification::noting("It has restarted. Without an agent, pvedeck cannot tell how far it has booted.")
            }
            _ => Verification::NotYet("it to shut down".into()),
        })
    }

    fn timeout(&self) -> Duration {
        self.grace
    }
}
