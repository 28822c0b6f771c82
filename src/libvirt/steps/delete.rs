use std::sync::OnceLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::prelude::*;
use super::refresh::list_if_needed;

/// A volume that a plan deletes, as the plan saw it.
#[derive(Clone)]
pub struct VolumeToDelete {
    pub volume: Volume,
    /// The latest that the host's clock may have shown then, for a file whose own times were not known.
    seen_at: Timestamp,
}

impl VolumeToDelete {
    /// Or why it stays.
    pub fn new(host: &Host, survey: &Survey, volume: &Volume, except: Except<'_>) -> Result<Self, String> {
        let pool = survey.pool(volume.handle.pool.raw());
        if !pool.is_some_and(|pool| pool.holds_files() || pool.kind == "logical" || pool.kind == "zfs") {
            return Err("it is a device".into());
        }
        match survey.why_keep(&volume.path, except) {
            Some(why) => Err(why),
            None => Ok(Self { volume: volume.clone(), seen_at: host.latest_clock_at(Timestamp::now()) }),
        }
    }

    pub(super) fn why_spare(&self, survey: &Survey, except: Except<'_>) -> Option<String> {
        let now = survey.volumes.get(&self.volume.path)?;
        let has_changed = match (self.volume.times, now.times) {
            (Some(then), _) => now.path.is_plain_file() && now.times != Some(then),
            (None, times) => times.is_some_and(|times| times.changed > self.seen_at),
        };
        let changed = || has_changed.then(|| "it has been written or replaced since this plan was made".into());
        survey.why_keep(&now.path, except).or_else(changed)
    }
}

/// The daemon goes on with a copy whose plan was killed, and until it ends refuses to delete either volume.
pub async fn delete_when_idle(client: &Client, volume: &VolumeRef, permit: &Permit) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let deleted = client.write(permit, &writes::DELETE_VOLUME, &(volume.clone(), 0)).await;
        let is_busy = |why: &Error| ["still in use", "still being allocated"].iter().any(|it| why.message.contains(it));
        if !deleted.as_ref().is_err_and(is_busy) || Instant::now() > deadline {
            return deleted;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Deletes a volume, unless a search of the host's folders shows it to be used.
pub struct DeleteVolume {
    host: Arc<Host>,
    doomed: VolumeToDelete,
    danger: Danger,
    /// Whether the plan has done its work even if the volume stays.
    may_spare: bool,
    kept: OnceLock<String>,
}

impl DeleteVolume {
    pub fn new(host: &Arc<Host>, doomed: VolumeToDelete, danger: Danger) -> Self {
        Self { host: host.clone(), doomed, danger, may_spare: true, kept: OnceLock::new() }
    }

    pub fn or_refuse(self) -> Self {
        Self { may_spare: false, ..self }
    }

    async fn prepare(&self, permit: &Permit, context: &Context) -> Result<Option<Volume>> {
        let survey = Survey::search(&self.host, permit).await?;
        let Volume { path, handle, .. } = &self.doomed.volume;
        let now = survey.volumes.get(path);
        let unlisted = survey.stale.get(&handle.pool).filter(|_| now.is_none()).cloned();
        match (self.doomed.why_spare(&survey, Except::default()).or(unlisted), now) {
            (Some(why), _) if self.may_spare => drop(self.kept.set(why)),
            (Some(why), _) => return Err(Error::refused(why)),
            (None, Some(now)) => {
                return list_if_needed(&self.host, &survey, now, permit, context).await.map(|()| Some(now.clone()));
            }
            (None, None) => {}
        }
        Ok(None)
    }
}

impl Step for DeleteVolume {
    fn about(&self) -> StepAbout {
        let volume = &self.doomed.volume;
        let size = Some(volume.capacity).filter(|size| size.0 > 0).map(|size| format!(" ({size})")).unwrap_or_default();
        let command = self.host.virsh("vol-delete").arg(&volume.path);
        StepAbout::new(format!("Delete {}{size}", volume.id())).command(command).danger(self.danger)
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        match self.prepare(permit, context).await {
            Ok(Some(volume)) => sent(self.host.client.write(permit, &writes::DELETE_VOLUME, &(volume.handle, 0)).await),
            Ok(None) => Sent::Done,
            Err(why) => Sent::Refused(why),
        }
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        let volume = &self.doomed.volume;
        if let Some(why) = self.kept.get() {
            return Ok(Verification::noting(format!("{} is kept, because {why}.", volume.id())));
        }
        let remains = self.host.client.volume(&volume.handle).await?.is_some();
        Ok(if remains { Verification::NotYet(format!("{} to be removed", volume.id())) } else { Verification::done() })
    }
}
