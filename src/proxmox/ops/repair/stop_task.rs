use crate::model::operations::power::{SHUTDOWN, STOP};
use crate::model::{GuestId, TaskState};
use crate::proxmox::ops::prelude::*;
use crate::proxmox::steps::abort_task;

pub struct StopTask;

impl Op for StopTask {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        let Subject::Task(task) = subject else { return Err("not a task".into()) };
        unless(!task.is_running(), "not running")?;
        if access.owns(task) { Ok(()) } else { access.needs(&format!("/nodes/{}", task.node.raw()), "Sys.Modify") }
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let Target::Task(id) = &request.target else { return Err(Error::usage("stop-task is done to a task")) };
        let upid = Upid::parse(id.key.raw()).ok_or_else(|| Error::usage(format!("'{}' is not a task id", id.key)))?;
        let (task, survey) = (upid.into_task(&id.source, TaskState::Running, None), cluster.survey().await?);
        let mut plan = Plan::new(request, format!("Stop the task \"{}\" on {}", task.title, task.node));
        if survey.resources.is_offline(&task.node) {
            plan.fail(format!("its node {} is offline", task.node));
            return Ok(plan);
        }
        match cluster.client.task_state(id).await {
            Ok(TaskState::Running) => plan.pass("it is running"),
            Ok(state) => {
                plan.say(format!("It has already ended: {state}"));
                return Ok(plan);
            }
            Err(why) => plan.fail(format!("cannot read the task: {why}")),
        }
        if let Some(key) = task.guest.filter(|_| locks::is_power_down(&task)) {
            let guest = Target::Guest(GuestId { source: id.source.clone(), key });
            plan.say("The guest keeps running, unless it has already begun to shut down.");
            plan.suggest_afterwards("Ask it to shut down again", Request::new(&SHUTDOWN, guest.clone()));
            plan.suggest_afterwards("Cut its power", Request::new(&STOP, guest));
        } else {
            plan.warn(
                "it has five seconds to clean up before it is killed, so it may leave a lock or a partial volume",
            );
        }
        abort_task(&mut plan, &cluster.client, &survey.access, &task)?;
        Ok(plan)
    }
}
