use std::sync::Arc;

use async_trait::async_trait;

use super::{Op, no_template, power, stopped};
use crate::libvirt::host::Host;
use crate::libvirt::rules::warn_of_obstacles;
use crate::libvirt::steps;
use crate::libvirt::survey::Survey;
use crate::model::{GuestStatus, Operation, Request, Result, Subject};
use crate::plan::Plan;

pub const START: Operation = power("start", "Start", "Start guests, or wake hibernated ones");

pub struct Start;

#[async_trait]
impl Op for Start {
    fn info(&self) -> &'static Operation {
        &START
    }

    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        no_template(subject)?;
        stopped(subject).map_err(|_| "already running".into())
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, seen) = host.begin(request, "Start").await?;
        match seen.status() {
            GuestStatus::Running => plan.say("It is already running."),
            status if status.is_up() => plan.fail(format!("it is {status}, so it must be resumed, not started")),
            _ if seen.guest.is_template() => plan.fail("it is a template, which can be cloned but cannot run"),
            _ => {
                match Survey::take(host).await {
                    Ok(survey) => warn_of_obstacles(host, survey, &seen, &mut plan),
                    Err(why) => plan.not_checked(format!("whether all that it needs to start is there: {why}")),
                }
                plan.step(steps::power::start(host, seen.domain()));
            }
        }
        Ok(plan)
    }
}
