//! HA's maintenance mode, in which it moves its running guests off a node, and brings them back afterwards.

use std::collections::HashSet;

use crate::model::TaskId;
use crate::net::NodeShell;
use crate::proxmox::cluster::ha::{Ha, maintenance_command};
use crate::proxmox::cluster::root_access::run_in_shell;
use crate::proxmox::ops::prelude::*;

pub const NEEDS_SHELL: &str = "it has no API, and needs ssh_user in the profile";

/// Any node of the cluster can file the request.
pub fn shell(cluster: &Cluster, survey: &Survey, node: &Text) -> Option<NodeShell> {
    let others = survey.resources.nodes.iter().map(|other| &other.name);
    std::iter::once(node).chain(others).find_map(|node| cluster.shell_to(survey, node))
}

pub struct SetMaintenance {
    pub client: Client,
    pub shell: NodeShell,
    pub node: Text,
    pub enable: bool,
    pub about: StepAbout,
}

impl Step for SetMaintenance {
    fn about(&self) -> StepAbout {
        self.about.clone().command(maintenance_command(&self.node, self.enable))
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        run_in_shell(
            permit.allow(&Touch::Node(self.node.clone()), &[]),
            &self.shell,
            &maintenance_command(&self.node, self.enable),
        )
        .await
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        let has_switched = Ha::state(&self.client).await?.maintenance.contains(&self.node) == self.enable;
        Ok(if has_switched { Verification::done() } else { Verification::NotYet("HA to take up the request".into()) })
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(120)
    }
}

#[derive(Clone)]
struct HaEvacuation {
    cluster: Arc<Cluster>,
    node: Text,
    guests: Vec<u32>,
    earlier_tasks: HashSet<TaskId>,
}

/// `guests` are those that HA is expected to move.
pub async fn enter(
    cluster: &Arc<Cluster>,
    survey: &Survey,
    node: &Text,
    guests: Vec<u32>,
    plan: &mut Plan,
) -> Result<()> {
    let client = &cluster.client;
    let rows: Vec<_> = guests.iter().filter_map(|vmid| survey.resources.guest(*vmid)).collect();
    let names = listed(rows.iter().map(|guest| guest.label()));
    // HA also tries those for which we found no place.
    let mut managed = survey.resources.guests.iter().filter(|guest| guest.node == *node && guest.ha_state.is_some());
    let restarts = managed.any(|guest| guest.kind == GuestKind::Container && guest.status.is_up());
    let rests = Ha::state(client).await?.maintenance.contains(node);
    match shell(cluster, survey, node) {
        _ if rests => plan.say(format!("{node} is in HA's maintenance mode already.")),
        None => plan.fail(format!("HA's maintenance mode cannot be set: {NEEDS_SHELL}")),
        Some(shell) => {
            plan.say(format!("HA chooses the nodes for its running guests. It is told {shell}."));
            let moves = if rows.is_empty() { String::new() } else { format!(", which moves {names}") };
            let about = StepAbout::new(format!("Put {node} in HA's maintenance mode{moves}"));
            let about = about.danger(if restarts { Danger::CutsPower } else { Danger::Ordinary });
            plan.touches(Touch::Node(node.clone()));
            plan.step(SetMaintenance { client: client.clone(), shell, node: node.clone(), enable: true, about });
        }
    }
    if !rows.is_empty() {
        let tasks = client.node_tasks(node, TaskQuery::Newest(200)).await?;
        let earlier_tasks = tasks.into_iter().filter(|task| !task.is_running()).map(|task| task.id).collect();
        let evacuation = HaEvacuation { cluster: cluster.clone(), node: node.clone(), guests, earlier_tasks };
        let about = StepAbout::new(format!("Wait for HA to move {names}"));
        plan.step(WriteAndVerify::new(client, about, evacuation, have_left).with_timeout(Duration::from_secs(3600)));
    }
    Ok(())
}

async fn have_left(
    client: Client,
    HaEvacuation { cluster, node, guests, earlier_tasks }: HaEvacuation,
) -> Result<Verification> {
    let resources = cluster.resources().await?;
    let rows = guests.iter().filter_map(|vmid| resources.guest(*vmid));
    let (staying, gone): (Vec<_>, Vec<_>) =
        rows.partition(|guest| guest.node == node || guest.lock == Some(Lock::Migrate));
    if staying.is_empty() {
        let notes = gone.iter().map(|guest| format!("{} is on {}.", guest.label(), guest.node)).collect();
        return Ok(Verification::Done { made: Vec::new(), notes });
    }
    let tasks = client.node_tasks(&node, TaskQuery::Newest(200)).await?;
    let failed = tasks
        .iter()
        .filter(|task| task.work == Work::Migrate && !earlier_tasks.contains(&task.id))
        .find(|task| task.state.failure().is_some() && staying.iter().any(|guest| task.guest == Some(guest.id.key)));
    Ok(match failed {
        // Following it shows its log, and fails with its error.
        Some(task) => Verification::Follow(task.id.clone()),
        None => Verification::NotYet(format!("HA to move {}", listed(staying.iter().map(|guest| guest.label())))),
    })
}
