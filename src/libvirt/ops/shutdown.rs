use std::sync::Arc;

use async_trait::async_trait;

use super::power_down::{GRACE, Goal, ask};
use super::{Op, power, running};
use crate::libvirt::host::Host;
use crate::model::{GuestStatus, Operation, Request, Result, Subject};
use crate::plan::Plan;

pub const SHUTDOWN: Operation =
    Operation { fields: &[GRACE], ..power("shutdown", "Shut down", "Ask guests to shut down cleanly") };

pub struct Shutdown;

#[async_trait]
impl Op for Shutdown {
    fn info(&self) -> &'static Operation {
        &SHUTDOWN
    }

    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        running(subject)
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, seen) = host.begin(request, "Shut down").await?;
        match seen.status() {
            GuestStatus::Stopped => plan.say("It is already stopped."),
            _ => drop(ask(host, request, &seen, Goal::Off, &mut plan).await?),
        }
        Ok(plan)
    }
}
