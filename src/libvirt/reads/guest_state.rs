//! A domain as the runner compares it.

use crate::libvirt::host::Host;
use crate::libvirt::inspect::InspectedDomain;
use crate::libvirt::rpc::{fault, procedures as call};
use crate::libvirt::xml::{self, Drive};
use crate::model::{Aspect, GuestId, GuestKey, GuestState, Identity, Lock, Result, Text};

impl Host {
    /// `None` if no domain has that UUID.
    pub async fn guest_state(&self, guest: &GuestId) -> Result<Option<GuestState>> {
        let GuestKey::Uuid(uuid) = guest.key else { return Ok(None) };
        let read = async { self.inspect(guest).await?.state(self).await };
        match read.await {
            Err(_) if self.client.find_domain(uuid).await?.is_none() => Ok(None),
            state => state.map(Some),
        }
    }
}

impl InspectedDomain {
    pub async fn state(&self, host: &Host) -> Result<GuestState> {
        let (client, domain) = (&host.client, self.domain());
        let (snapshots, autostart) =
            tokio::join!(client.snapshots(domain), client.read(call::AUTOSTART, domain.clone()));
        // A domain that is defined again under its old UUID can be recognised only by the daemon's event.
        let identity = Identity { generated: Text::default(), lifecycle: Some(client.events.removals(domain.uuid)) };
        let mut settings = xml::settings(self.next.xml.raw())?;
        settings.insert("autostart".into(), autostart?.to_string().into());
        let state = GuestState::new(self.guest.id.clone(), self.guest.label(), identity)
            .with_power(self.status())
            .with_value(Aspect::Lock, self.guest.lock.as_ref().map(Lock::to_text))
            .with_flag(Aspect::Template, self.guest.is_template())
            .with_value(Aspect::Name, Some(domain.name.clone()))
            .with_entries(Aspect::Disks, self.drive_entries())
            .with_entries(Aspect::Settings, settings);
        match snapshots {
            Ok(tree) => {
                let entry = |it: crate::model::Snapshot| (it.name, format!("{:?}", it.taken).into());
                Ok(state.with_entries(Aspect::Snapshots, tree.snapshots.into_iter().map(entry)))
            }
            Err(why) if why.is_transient() || fault::is(&why, fault::NO_DOMAIN) => Err(why),
            // This login may not list them, which must not keep it from stopping a guest.
            Err(_) => Ok(state),
        }
    }

    fn drive_entries(&self) -> Vec<(Text, Text)> {
        let described = |drive: &Drive| {
            let owner = if drive.is_own_disk() { "its own" } else { "not its own" };
            format!("{} as {}, {owner}", drive.medium.shown().unwrap_or_default().raw(), drive.format.raw()).into()
        };
        let mut entries: Vec<_> =
            self.next.drives.iter().map(|drive| (drive.target.clone(), described(drive))).collect();
        for drive in self.live.iter().flat_map(|live| &live.drives) {
            if self.next.drive(drive.target.raw()).is_none_or(|next| next.medium != drive.medium) {
                entries.push((format!("{} while it runs", drive.target.raw()).into(), described(drive)));
            }
        }
        entries
    }
}
