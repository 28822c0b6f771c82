use super::Lister;
use crate::libvirt::host::Host;
use crate::libvirt::reads::detail;
use crate::libvirt::survey::Survey;
use crate::model::listing::{Query, Table};
use crate::model::{Result, listed};

pub struct Volumes;

impl Lister for Volumes {
    async fn list(&self, host: &Host, query: Query<'_>) -> Result<Table> {
        let (content, survey) = (detail::storage(host, query.storage()?).await?, Survey::take(host).await?);
        let guests = survey.guests_by_file();
        Ok(content.table(query.storage()?, |volume| {
            let owners = survey.volume(volume.id.raw()).and_then(|volume| guests.get(&volume.path));
            owners.map(listed).into()
        }))
    }
}
