use super::prelude::*;
use crate::model::Volume;
use crate::proxmox::reads::detail;
use crate::proxmox::wire::VolumeId;

pub struct Volumes;

impl Lister for Volumes {
    async fn list(&self, cluster: &Arc<Cluster>, query: Query<'_>) -> Result<Table> {
        let storage = query.storage()?;
        let (content, survey) = tokio::try_join!(detail::content(cluster, storage), cluster.survey())?;
        let owner = |volume: &Volume| {
            let Some(vmid) = volume.owner else { return Cell::Absent };
            let is_disk = volume.content.as_ref().is_none_or(|content| *content != "backup");
            match survey.resources.guest(vmid) {
                _ if VolumeId::parse(volume.id.raw()).is_some_and(|id| id.is_kubernetes_claim()) => "Kubernetes".into(),
                Some(guest) if is_disk && !storage.shared && guest.node != storage.node => {
                    format!("{}, on {}", guest.label(), guest.node).into()
                }
                Some(guest) => guest.label().into(),
                None if survey.access.sees_all_guests() => Cell::State(format!("{vmid}, gone").into(), Tone::Warning),
                None => vmid.to_string().into(),
            }
        };
        Ok(content.table(storage, owner))
    }
}
