use async_trait::async_trait;

use super::Lister;
use crate::libvirt::detail;
use crate::libvirt::host::Host;
use crate::libvirt::survey::Survey;
use crate::model::listing::{Listing, Query, Table};
use crate::model::operations::storage;
use crate::model::{Request, Result, StoredVolume, Target, listed, volumes};

pub struct Volumes;

#[async_trait]
impl Lister for Volumes {
    fn info(&self) -> &'static Listing {
        &volumes::LIST
    }

    async fn list(&self, host: &Host, query: Query<'_>) -> Result<Table> {
        let (content, survey) = (detail::storage(host, query.storage()?).await?, Survey::take(host).await?);
        let storage = query.storage()?.id();
        let guests = survey.guests_by_file();
        Ok(content.table(|volume| {
            let owners = survey.volume(volume.id.raw()).and_then(|volume| guests.get(&volume.path));
            let stored = StoredVolume { storage: storage.clone(), key: volume.id.clone() };
            let request = Request::new(&storage::DELETE, Target::Volume(stored));
            volumes::row(volume, owners.map(listed).into()).offering("Delete this volume", request)
        }))
    }
}
