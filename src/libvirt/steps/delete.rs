use std::sync::{Arc, OnceLock};

use async_trait::async_trait;

use crate::libvirt::client::sent;
use crate::libvirt::host::Host;
use crate::libvirt::rpc::procedures as call;
use crate::libvirt::survey::Survey;
use crate::libvirt::xml::Volume;
use crate::model::{Danger, Result, StepAbout};
use crate::plan::{Context, Look, Permit, Sent, Step};

/// Deletes a volume, unless by then it is used or has been written to.
pub struct DeleteVolume {
    host: Arc<Host>,
    volume: Volume,
    danger: Danger,
    kept: OnceLock<String>,
}

impl DeleteVolume {
    pub fn new(host: &Arc<Host>, volume: &Volume, danger: Danger) -> Self {
        Self { host: host.clone(), volume: volume.clone(), danger, kept: OnceLock::new() }
    }
}

#[async_trait]
impl Step for DeleteVolume {
    fn about(&self) -> StepAbout {
        let command = self.host.virsh("vol-delete").arg(&self.volume.path);
        StepAbout::new(format!("Delete {} ({})", self.volume.id(), self.volume.capacity))
            .command(command)
            .danger(self.danger)
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        let survey = match Survey::take(&self.host).await {
            Ok(survey) => survey,
            Err(why) => return Sent::Refused(why),
        };
        let Some(now) = survey.volumes.get(&self.volume.path) else { return Sent::Done };
        let written =
            (now.changed != self.volume.changed).then(|| "it has been written to since the plan was made".into());
        match survey.why_keep(now, None).or(written) {
            Some(why) => {
                self.kept.get_or_init(|| why);
                Sent::Done
            }
            None => sent(self.host.client.write(permit, &call::DELETE_VOLUME, &(now.handle.clone(), 0)).await),
        }
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        Ok(match (self.kept.get(), self.host.client.volume(&self.volume.handle).await?) {
            (Some(why), _) => Look::noting(format!("{} is kept, because {why}.", self.volume.id())),
            (None, Some(_)) => Look::NotYet(format!("{} to go", self.volume.id())),
            (None, None) => Look::done(),
        })
    }
}
