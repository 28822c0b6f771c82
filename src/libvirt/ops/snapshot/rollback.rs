use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;

use crate::libvirt::host::Host;
use crate::libvirt::ops::Op;
use crate::libvirt::rpc::{SnapshotRef, procedures as call};
use crate::libvirt::steps::{Call, power};
use crate::libvirt::survey::Survey;
use crate::model::snapshots::{CREATE, NAME, ROLLBACK, START, age};
use crate::model::{Choice, Danger, Operation, Request, Result, StepAbout};
use crate::plan::{Look, Plan};

const AND_RUN: u32 = 1;

pub struct Rollback;

#[async_trait]
impl Op for Rollback {
    fn info(&self) -> &'static Operation {
        &ROLLBACK
    }

    async fn choices(&self, host: &Host, request: &Request) -> Result<Vec<Choice>> {
        super::choices(host, request).await
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, seen) = host.begin(request, "Roll back").await?;
        let tree = host.client.snapshots(seen.domain()).await?;
        let Ok(snapshot) = tree.named(&request.required::<String>(&NAME)?).map_err(|why| plan.fail(why)) else {
            return Ok(plan);
        };
        let handle = SnapshotRef { name: snapshot.name.clone(), domain: seen.domain().clone() };
        seen.require_changeable(host, &mut plan).await?;
        if super::is_external(host, &handle).await? {
            plan.fail("it is an external snapshot, and only those inside qcow2 files are rolled back to");
        }
        let survey = Survey::take(host).await?;
        let own_files = BTreeSet::from_iter(survey.own_files(&seen));
        for volume in own_files.iter().filter_map(|path| survey.volumes.get(path)) {
            if let Some(users) = survey.users(volume, Some(seen.domain().uuid)) {
                plan.fail(format!("{} would be rewritten, but {users}", volume.id()));
            }
        }
        plan.say(format!(
            "{} was taken {}. All that the guest has written since is lost, with the changes to its definition, \
             unless a later snapshot holds it.",
            snapshot.name,
            age(snapshot)
        ));
        plan.say(match (snapshot.has_memory, request.flag(&START)) {
            (true, _) => "It goes on from the memory that was saved then.",
            (false, true) => "It then boots.",
            (false, false) => "It is left stopped.",
        });
        plan.offer("Keep its present state in a snapshot first", seen.request(&CREATE));
        // Cutting it first spares the daemon's refusal of a running guest whose hardware has changed since.
        if seen.status().is_up() {
            plan.warn("it is running, so its power is cut");
            plan.step(power::cut(host, seen.domain()));
        }
        let command = host.virsh_on("snapshot-revert", seen.domain()).arg(&handle.name);
        let about = StepAbout::new(format!("Roll back to {}", handle.name)).command(command).danger(Danger::Destroys);
        let flags = if request.flag(&START) { AND_RUN } else { 0 };
        let revert =
            Call::new(host, about, (call::REVERT_TO_SNAPSHOT, (handle, flags)), |client, (handle, _)| async move {
                Ok(match client.snapshots(&handle.domain).await?.current == Some(handle.name) {
                    true => Look::noting(format!("It is {}.", client.status(&handle.domain).await?)),
                    false => Look::NotYet("the rollback".into()),
                })
            });
        // The snapshot may have been the current one before.
        plan.step(revert.needing_an_answer().only_while_off(seen.domain()));
        Ok(plan)
    }
}
