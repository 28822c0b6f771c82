//! A guest's identity and state, as the runner compares them.

use super::{Access, Cluster};
use crate::model::{
    Aspect, Error, ErrorKind, GuestId, GuestKind, GuestState, Identity, Lock, Result, Snapshot, Task, Work,
};
use crate::proxmox::client::{Client, GuestLocation, TaskQuery};
use crate::proxmox::wire::{GuestConfig, LiveStatus, aspect_of, name_key};

/// What the state is made from.
pub struct Reads {
    /// With its pending changes, so that starting the guest does not change it.
    pub next: GuestConfig,
    pub live: LiveStatus,
    pub snapshots: Result<Vec<Snapshot>>,
    pub tasks: Result<Vec<Task>>,
}

impl Reads {
    pub async fn of(client: &Client, place: &GuestLocation) -> Result<Self> {
        let (next, live, snapshots, tasks) = tokio::join!(
            client.next_config(place),
            client.live_status(place),
            client.snapshots(place),
            client.node_tasks(&place.node, TaskQuery::OfGuest(place.vmid)),
        );
        Ok(Self { next: next?, live: live?, snapshots, tasks })
    }

    pub fn state(&self, client: &Client, access: &Access, place: &GuestLocation) -> GuestState {
        let config = &self.next;
        let guest = GuestId::with_vmid(&client.source, place.vmid);
        let name = config.get(name_key(place.is_vm()));
        let settings = config.entries().filter(|(key, value)| aspect_of(key, value.raw()) == Some(Aspect::Settings));
        let disks = config.entries().filter(|(key, value)| aspect_of(key, value.raw()) == Some(Aspect::Disks));
        let volume_in = |slot| config.drive(slot).and_then(|drive| drive.to_disk().volume).unwrap_or_default();
        let mut state = GuestState::new(guest.clone(), guest.key.label(name), self.identity(access, place))
            .with_power(&self.live.status())
            .with_value(Aspect::Lock, config.lock().as_ref().map(Lock::to_text))
            .with_value(Aspect::Node, Some(place.node.clone()))
            .with_flag(Aspect::Ha, self.live.is_under_ha())
            .with_flag(Aspect::Template, config.is_template())
            .with_value(Aspect::Name, name.cloned())
            .with_flag(Aspect::Protection, config.flag("protection"))
            .with_entries(Aspect::Disks, disks.map(|(slot, _)| (slot.into(), volume_in(slot))))
            .with_entries(Aspect::Settings, settings.map(|(key, value)| (key.into(), value.clone())));
        let starts = self.tasks.iter().flatten().filter(|task| task.work == Work::Start);
        state.starts = starts.map(|task| task.id.key.clone()).collect();
        let Ok(snapshots) = &self.snapshots else { return state };
        let taken = |snapshot: &Snapshot| snapshot.taken.map(|time| time.to_string()).unwrap_or_default().into();
        state.with_entries(Aspect::Snapshots, snapshots.iter().map(|snapshot| (snapshot.name.clone(), taken(snapshot))))
    }

    /// A VM has values that are made up for it. A container has only its node's list of tasks or, for a login that
    /// sees none but its own, its first MAC address.
    fn identity(&self, access: &Access, place: &GuestLocation) -> Identity {
        let mut generated = vec![
            place.kind.word(),
            self.next.properties("smbios1").get("uuid").unwrap_or_default(),
            self.next.properties("meta").get("ctime").unwrap_or_default(),
            self.next.raw("vmgenid"),
        ];
        let nics = self.next.nics();
        if !place.is_vm() && !access.may(&format!("/nodes/{}", place.node.raw()), "Sys.Audit") {
            generated
                .extend(nics.iter().filter(|nic| nic.slot == "net0").filter_map(|nic| Some(nic.mac.as_ref()?.raw())));
        }
        let lifecycle = self.tasks.as_ref().ok().map(|tasks| {
            let ids = tasks.iter().filter(|task| replaces_guest(task)).map(|task| task.id.key.clone());
            (place.node.clone(), ids.collect())
        });
        Identity { generated: generated.join(" ").into(), lifecycle }
    }
}

/// A restore or a rollback overwrites the guest even if it fails. A clone's task has another guest's VMID, but a clone
/// into this VMID always follows a destroy.
fn replaces_guest(task: &Task) -> bool {
    match task.work {
        Work::Restore | Work::Rollback => true,
        Work::Create | Work::Destroy => task.state.failure().is_none(),
        _ => false,
    }
}

/// Asks the node that last had the guest, so that a bulk action does not fetch the cluster's list for each guest.
pub async fn read(cluster: &Cluster, guest: &GuestId, earlier: Option<&GuestState>) -> Result<Option<GuestState>> {
    let vmid = guest.vmid().ok_or_else(|| Error::usage(format!("{guest} is not a Proxmox guest")))?;
    if let Some(place) = earlier.and_then(|earlier| last_place(earlier, vmid)) {
        match read_at(cluster, &place, earlier).await {
            Err(why) if matches!(why.kind, ErrorKind::Server { .. } | ErrorKind::Denied) => {}
            state => return state.map(Some),
        }
    }
    if cluster.client.is_vmid_free(vmid).await? {
        return Ok(None);
    }
    let place = GuestLocation::of(cluster.fresh_survey().await?.guest(guest)?)?;
    read_at(cluster, &place, earlier).await.map(Some)
}

fn last_place(state: &GuestState, vmid: u32) -> Option<GuestLocation> {
    let is_vm = state.identity.generated.raw().starts_with(GuestKind::Vm.word());
    let kind = if is_vm { GuestKind::Vm } else { GuestKind::Container };
    Some(GuestLocation { node: state.value(Aspect::Node)?.clone(), kind, vmid })
}

async fn read_at(cluster: &Cluster, place: &GuestLocation, earlier: Option<&GuestState>) -> Result<GuestState> {
    let reads = Reads::of(&cluster.client, place).await?;
    // Only the tasks distinguish a container from a later one with the same VMID.
    let needs_tasks = !place.is_vm() && earlier.is_some_and(|earlier| earlier.identity.lifecycle.is_some());
    match &reads.tasks {
        Err(why) if needs_tasks => Err(why.clone()),
        _ => Ok(reads.state(&cluster.client, &*cluster.access().await?, place)),
    }
}
