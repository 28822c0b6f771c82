use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::power_down::{Goal, ask};
use super::prelude::*;
use crate::libvirt::client::EventKind;
use crate::model::AgentState;

const SLOWEST_BOOT: Duration = Duration::from_secs(600);

pub struct Reboot;

impl Op for Reboot {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        running(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Reboot").await?;
        if let Some(asked_at) = ask(host, request, &inspected, Goal::Reset, &mut plan).await? {
            plan.step(AgentReturns { client: host.client.clone(), domain: inspected.domain().clone(), asked_at });
        }
        Ok(plan)
    }
}

struct AgentReturns {
    client: Arc<Client>,
    domain: Domain,
    /// The number of the last event before the guest was asked.
    asked_at: Arc<AtomicU64>,
}

impl Step for AgentReturns {
    fn about(&self) -> StepAbout {
        StepAbout::new("Wait until its agent answers again")
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        let later = self.client.events.since_reset(self.domain.uuid, self.asked_at.load(Ordering::Relaxed));
        let has_connected = later.unwrap_or_default().contains(&EventKind::Agent { is_connected: true });
        Ok(match self.client.status(&self.domain).await? {
            status if !status.is_up() => Verification::not_done("it has turned itself off"),
            _ if has_connected && matches!(self.client.ask_agent(&self.domain).await, AgentState::Answering(_)) => {
                Verification::noting("It is back, and its agent answers.")
            }
            _ => Verification::NotYet("its agent".into()),
        })
    }

    fn timeout(&self) -> Duration {
        SLOWEST_BOOT
    }
}
