use super::prelude::*;
use super::volume_changes;
use crate::libvirt::steps::VolumeToDelete;

pub struct Delete;

impl Op for Delete {
    fn applies(&self, _: Subject<'_>) -> Result<(), String> {
        Err("choose a volume in a storage's content".into())
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let Target::Volume(named) = &request.target else { return Err(Error::usage("name a volume")) };
        let mut plan = Plan::new(request, format!("Delete {}", named.key));
        let mut survey = Survey::take(host).await?;
        survey.include(&host.client, named.key.raw()).await;
        let Some(volume) = survey.volume(named.key.raw()) else {
            plan.fail(format!("there is no {} in an active pool", named.key));
            return Ok(plan);
        };
        match VolumeToDelete::new(host, &survey, volume, Except::default()) {
            Ok(doomed) => {
                plan.pass("no guest and no overlay is known to use it");
                volume_changes::deletes(host, &survey, None, vec![doomed], Danger::Destroys, &mut plan);
            }
            Err(why) => plan.fail(why),
        }
        Ok(plan)
    }
}
