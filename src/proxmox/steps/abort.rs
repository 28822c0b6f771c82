use super::Verified;
use crate::model::{Danger, Result, ShellCommand, StepAbout, Task, TaskId, TaskState};
use crate::plan::{Look, Plan};
use crate::proxmox::access::Access;
use crate::proxmox::client::{Client, Path, Write};

/// Adds the step that stops a task, and the check that this login may.
pub fn abort_task(plan: &mut Plan, client: &Client, access: &Access, task: &Task) -> Result<()> {
    let node = format!("/nodes/{}", task.node.raw());
    if !access.owns(task) && !access.may(&node, "Sys.Modify") {
        plan.fail(format!("the task is {}'s, and {}", task.user, access.lack(&node, "Sys.Modify")));
    }
    let command = ShellCommand::new("pvesh delete").arg(format_args!("/nodes/{}/tasks/{}", task.node, task.id.key));
    let about =
        StepAbout::new(format!("Abort the task \"{}\"", task.title)).command(command).danger(Danger::Irreversible);
    plan.step(Verified::new(client, about, task.id.clone(), has_ended).after(Write::delete(Path::task(&task.id)?)));
    Ok(())
}

async fn has_ended(client: Client, task: TaskId) -> Result<Look> {
    Ok(match client.task_state(&task).await? {
        TaskState::Running => Look::NotYet("the task to end".into()),
        state => Look::noting(format!("The task ended: {state}")),
    })
}
