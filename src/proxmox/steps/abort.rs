use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::WriteAndVerify;
use crate::model::{Danger, GuestKind, Result, ShellCommand, StepAbout, Task, TaskId, TaskState, Work, between};
use crate::plan::{Plan, Touch, Verification};
use crate::proxmox::client::{Client, Path, Write};
use crate::proxmox::cluster::Access;

/// A little more than the three seconds for which a reboot pings a silent agent.
const IGNORES_ABORT_FOR: Duration = Duration::from_secs(4);
/// A task's age is known only to the two minutes by which the clocks may differ unnoticed.
const SURELY_OLD: Duration = Duration::from_secs(150);

/// Adds the step that stops a task, and the check that this login may.
pub fn abort_task(plan: &mut Plan, client: &Client, access: &Access, task: &Task) -> Result<()> {
    let node = format!("/nodes/{}", task.node.raw());
    if !access.owns(task) && !access.may(&node, "Sys.Modify") {
        plan.fail(format!("the task is {}'s, and {}", task.user, access.lack(&node, "Sys.Modify")));
    }
    plan.touches(Touch::Task(task.id.key.clone()));
    let command = ShellCommand::new("pvesh delete").arg(format_args!("/nodes/{}/tasks/{}", task.node, task.id.key));
    let about =
        StepAbout::new(format!("Abort the task \"{}\"", task.title)).command(command).danger(Danger::Irreversible);
    let not_before = may_ignore_abort(task, client.now()).then(|| Instant::now() + IGNORES_ABORT_FOR);
    let step = WriteAndVerify::new(client, about, task.id.clone(), has_ended).not_before(not_before);
    plan.step(step.after(Write::delete(Path::task(&task.id)?)));
    Ok(())
}

/// A reboot ignores an abort while it pings the agent. It is then killed with its request to restart still standing,
/// and the node starts the VM again after the next stop.
fn may_ignore_abort(task: &Task, now: Timestamp) -> bool {
    task.work == Work::Reboot && task.guest_kind == Some(GuestKind::Vm) && between(task.started, now) < SURELY_OLD
}

async fn has_ended(client: Client, task: TaskId) -> Result<Verification> {
    Ok(match client.task_state(&task).await? {
        TaskState::Running => Verification::NotYet("the task to end".into()),
        state => Verification::noting(format!("The task ended: {state}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_abort_of_a_young_reboot_is_held_back() {
        let is_held_back = |(kind, age)| {
            let upid = crate::proxmox::wire::Upid::parse(&format!("UPID:pve1:1:1:0:{kind}:100:root@pam:")).unwrap();
            let task = upid.into_task(&crate::model::SourceId::new("lab"), TaskState::Running, None);
            may_ignore_abort(&task, Timestamp::from_second(age).unwrap())
        };
        let tasks = [("qmreboot", 0), ("qmreboot", 120), ("qmreboot", 600), ("qmshutdown", 0), ("vzreboot", 0)];
        assert_eq!(tasks.map(is_held_back), [true, true, false, false, false]);
    }
}
