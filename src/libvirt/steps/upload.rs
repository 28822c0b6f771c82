use std::io::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use super::{MakeVolume, NewVolume, Recipe, Shelf};
use crate::libvirt::client::{Client, sent};
use crate::libvirt::host::Host;
use crate::libvirt::images::Examined;
use crate::libvirt::rpc::{VolumeRef, procedures as call};
use crate::model::{Result, Size, StepAbout};
use crate::plan::{Context, Look, Made, Permit, Plan, Sent, Step};
use crate::provision::SeedContents;
use crate::provision::fetch::{local_fault, scratch_file};

pub enum Payload {
    Image(Examined),
    Seed { contents: Box<SeedContents>, mac: String },
}

pub struct Upload {
    client: Arc<Client>,
    volume: NewVolume,
    payload: Payload,
    is_whole: AtomicBool,
}

/// Uploads an image under a passing name and has the daemon convert it. libvirt cannot rename a volume, and this way
/// none that was cut short ever bears the final name.
pub fn import(
    host: &Arc<Host>,
    (shelf, image): (&Shelf, Examined),
    volume: &NewVolume,
    recipe: impl FnOnce(VolumeRef) -> Recipe,
    plan: &mut Plan,
) {
    let staged = shelf.marked("upload", ".part");
    plan.step(Upload::new(host, &staged, Payload::Image(image)));
    plan.step(MakeVolume::new(host, volume, recipe(staged.handle.clone())));
    plan.step(ClearAway { client: host.client.clone(), staged });
}

impl Upload {
    pub fn new(host: &Host, volume: &NewVolume, payload: Payload) -> Self {
        Self { client: host.client.clone(), volume: volume.clone(), payload, is_whole: false.into() }
    }

    async fn upload(&self, permit: &Permit, context: &Context) -> Result<()> {
        let (client, volume) = (&self.client, &self.volume);
        let file = match &self.payload {
            Payload::Image(image) => image.fetch(context).await?,
            Payload::Seed { contents, mac } => {
                let mut file = scratch_file().map_err(local_fault)?;
                contents.iso(mac).and_then(|iso| file.write_all(&iso)).map_err(local_fault)?;
                file
            }
        };
        let xml = volume.xml("raw", Some(Size(file.metadata().map_err(local_fault)?.len()))).into();
        volume.clear(client, permit).await?;
        client.write(permit, &call::CREATE_VOLUME, &(volume.pool.clone(), xml, 0)).await?;
        client.upload(permit, &volume.handle, file, context).await
    }
}

#[async_trait]
impl Step for Upload {
    fn about(&self) -> StepAbout {
        StepAbout::new(match &self.payload {
            Payload::Image(image) => image.journey(),
            Payload::Seed { .. } => format!("Build its cloud-init seed, and upload it to {}", self.volume.id()),
        })
    }

    async fn claim(&self, _: &Context) -> Result<Option<Made>> {
        Ok(Some(self.volume.made()))
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        let uploaded = self.upload(permit, context).await;
        self.is_whole.store(uploaded.is_ok(), Ordering::Relaxed);
        match uploaded {
            Ok(()) => Sent::Done,
            Err(why) => match self.volume.clear(&self.client, permit).await {
                Ok(()) => Sent::Refused(why),
                Err(_) => Sent::Unknown(why),
            },
        }
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        let format = match &self.payload {
            _ if !self.is_whole.load(Ordering::Relaxed) => return Ok(Look::not_done("the upload was cut short")),
            Payload::Image(image) => image.format.word(),
            Payload::Seed { .. } => return Ok(Look::done()),
        };
        // Until the pool has been listed again, the daemon would convert the file as if it were raw.
        let refreshed = self.client.refresh(&self.volume.pool).await;
        Ok(match (self.client.volume(&self.volume.handle).await?, refreshed) {
            (_, Err(why)) => Look::NotYet(format!("the pool to be listed again ({why})")),
            // Converting it would copy that file of the host into the guest's disk.
            (Some(volume), _) if volume.backing.is_some() => Look::not_done("it is an overlay of another file"),
            (Some(volume), _) if volume.driver_format() == format => Look::done(),
            (_, Ok(())) => Look::not_done(format!("the daemon does not take it for a {format} image")),
        })
    }

    /// Another plan's copy keeps the pool from being listed.
    fn patience(&self) -> Duration {
        Duration::from_secs(if self.is_whole.load(Ordering::Relaxed) { 1800 } else { 0 })
    }
}

struct ClearAway {
    client: Arc<Client>,
    staged: NewVolume,
}

#[async_trait]
impl Step for ClearAway {
    fn about(&self) -> StepAbout {
        StepAbout::new("Remove the uploaded file")
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        sent(self.staged.clear(&self.client, permit).await)
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        Ok(match self.client.volume(&self.staged.handle).await? {
            Some(_) => Look::NotYet(format!("{} to go", self.staged.id())),
            None => Look::Removed { made: self.staged.made(), note: None },
        })
    }
}
