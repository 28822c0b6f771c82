use crate::proxmox::ops::prelude::*;

/// With less than this free, the guest would freeze again at once.
const ROOM: Size = Size::mib(256);

pub struct Resume;

impl Op for Resume {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        let guest = permitted(subject, access, "VM.PowerMgmt")?;
        unless(
            matches!(guest.status, GuestStatus::Running | GuestStatus::Stopped) && !guest.is_hibernated(),
            "not paused",
        )
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = inspect_quorum_optional(cluster, request, "Resume", &["VM.PowerMgmt"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        if inspected.config.lock() == Some(Lock::Suspended) {
            return super::start::Start.plan(cluster, request).await;
        }
        match inspected.status() {
            GuestStatus::Running => {
                plan.say("It is already running.");
                return Ok(plan);
            }
            GuestStatus::Stopped => plan.fail("it is stopped, so it must be started, not resumed"),
            GuestStatus::IoError => {
                plan.say("It is frozen on an I/O error. Resuming retries the writes that failed.");
                check_room(&cluster.client, &inspected, &mut plan).await;
            }
            _ => {}
        }
        // A backup keeps a guest that it has started paused, and a migration pauses it to move it.
        inspected.require_free(&mut plan);
        plan.step(PowerStep::plain(cluster, &inspected, "Resume it", "resume", Goal::Running));
        Ok(plan)
    }
}

async fn check_room(client: &Client, inspected: &Inspected, plan: &mut Plan) {
    let disks = inspected.config.drives_of(DiskRole::Disk);
    let stores: std::collections::BTreeSet<&str> =
        disks.iter().filter_map(|disk| Some(disk.volume()?.storage())).collect();
    for storage in stores {
        let name = escaped(storage);
        match client
            .storage_status(&inspected.place.node, storage)
            .await
            .map(|status| (status.active.flag(), status.avail.size()))
        {
            Ok((Some(false), _)) => plan.fail(format!("{name} is not active, so it would freeze again")),
            Ok((_, Some(free))) => {
                let is_thick = StorageType(inspected.survey.resources.storage_type(storage)).is_thick();
                let no_room = format!("{name} has only {free} free, so it would freeze again; make room first");
                plan.require(free >= ROOM || is_thick, format!("{name} has {free} free"), no_room);
            }
            Ok(_) => plan.not_checked(format!("the free space on {name}")),
            Err(why) => plan.not_checked(format!("the free space on {name}: {why}")),
        }
    }
}
