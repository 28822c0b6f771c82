use std::sync::Arc;

use async_trait::async_trait;

use crate::libvirt::host::Host;
use crate::libvirt::ops::Op;
use crate::libvirt::rpc::{SnapshotRef, procedures as call};
use crate::libvirt::steps::Call;
use crate::model::snapshots::{DELETE, NAME, age};
use crate::model::{Choice, Danger, Operation, Request, Result, StepAbout};
use crate::plan::{Look, Plan};

pub struct Delete;

#[async_trait]
impl Op for Delete {
    fn info(&self) -> &'static Operation {
        &DELETE
    }

    async fn choices(&self, host: &Host, request: &Request) -> Result<Vec<Choice>> {
        super::choices(host, request).await
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, seen) = host.begin(request, "Delete a snapshot of").await?;
        let tree = host.client.snapshots(seen.domain()).await?;
        let Ok(snapshot) = tree.named(&request.required::<String>(&NAME)?).map_err(|why| plan.fail(why)) else {
            return Ok(plan);
        };
        let handle = SnapshotRef { name: snapshot.name.clone(), domain: seen.domain().clone() };
        if super::is_external(host, &handle).await? {
            plan.fail("it is an external snapshot, whose deletion rewrites a file that other overlays may rest on");
        }
        plan.say(format!("It was taken {}. The guest and its other snapshots stay as they are.", age(snapshot)));
        let command = host.virsh_on("snapshot-delete", seen.domain()).arg(&handle.name);
        let about = StepAbout::new(format!("Delete {}", handle.name)).command(command).danger(Danger::Irreversible);
        plan.step(Call::new(host, about, (call::DELETE_SNAPSHOT, (handle, 0)), |client, (handle, _)| async move {
            let remains = client.snapshots(&handle.domain).await?.find(handle.name.raw()).is_some();
            Ok(if remains { Look::NotYet("the snapshot to go".into()) } else { Look::done() })
        }));
        Ok(plan)
    }
}
