use std::sync::OnceLock;

use crate::model::operations::backup::{MODE, NOTES, PROTECT, STORAGE};
use crate::model::{Storage, counted};
use crate::proxmox::cluster::backups;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::wire::{Backup, BackupDefaults};

const MODES: [(&str, &str); 3] = [
    ("snapshot", "it keeps running"),
    ("suspend", "it is halted for a while"),
    ("stop", "it is shut down, and started again"),
];

pub struct Create;

impl Op for Create {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        unlocked(permitted(subject, access, "VM.Backup")?)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let survey = cluster.survey().await?;
        let storages = target::choices(&survey, &survey.guest(guest_of(request)?)?.node, &STORAGE, "backup");
        let modes = MODES.map(|(mode, note)| choice_for(&MODE, mode.into(), note));
        Ok(storages.into_iter().chain(modes).collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let mode = request.text(&MODE).unwrap_or("snapshot").to_lowercase();
        let effect = MODES.iter().find(|(known, _)| *known == mode).map(|(_, effect)| effect);
        let effect = effect.ok_or_else(|| MODE.fault("it must be snapshot, suspend or stop"))?;
        let notes = request.text(&NOTES).map(|notes| notes.replace('\\', "\\\\").replace('\n', "\\n"));
        let (mut plan, inspected) = inspect(cluster, request, "Back up", &["VM.Backup"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let (client, place) = (&cluster.client, &inspected.place);
        inspected.require_free(&mut plan);
        let Some(storage) = choose_storage(client, &inspected, request, &mut plan).await else { return Ok(plan) };
        let earlier = backups::on_storage(client, &place.node, storage.name.raw(), Some(place.vmid)).await?;
        check_room(storage, &earlier, &mut plan);
        warn_of_omissions(&inspected, &mut plan);
        let interrupts = inspected.status().is_up() && mode != "snapshot";
        if interrupts && mode == "stop" && inspected.is_under_ha() {
            plan.fail("it is under HA, where a backup may not stop it; use another mode");
        } else if interrupts {
            plan.warn(format!("in this mode {effect}"));
        }
        if inspected.running.iter().flatten().any(|task| task.work == Work::Backup) {
            plan.warn(format!("{} makes one backup at a time, so this waits for the one that runs", place.node));
        }
        let mut options =
            vec![("storage", storage.name.raw().to_owned()), ("mode", mode.clone()), ("compress", "zstd".into())];
        options.extend([("remove", "0".into()), ("notes-template", notes.unwrap_or("{{guestname}}".into()))]);
        plan.say("No older backup is removed.");
        if request.flag(&PROTECT) {
            options.push(("protected", "1".into()));
        } else if exceeds_retention(client, &inspected, storage, &earlier, &mut plan).await {
            options.push(("prune-backups", "keep-all=1".into()));
        }
        let (client, place, storage) = (client.clone(), place.clone(), storage.name.raw().into());
        plan.step(BackUp { client, place, storage, options, earlier: OnceLock::new() });
        Ok(plan)
    }
}

async fn choose_storage<'a>(
    client: &Client,
    inspected: &'a Inspected,
    request: &Request,
    plan: &mut Plan,
) -> Option<&'a Storage> {
    let (survey, node) = (&inspected.survey, &inspected.place.node);
    let path = |storage: &Storage| format!("/storage/{}", storage.name.raw());
    let usable: Vec<&Storage> =
        survey.resources.storage_on(node).filter(|it| accepts(it, "backup") && it.available).collect();
    let chosen = match request.text(&STORAGE) {
        Some(name) => usable.iter().find(|storage| storage.name == name),
        None => {
            let jobs = backups::jobs(client, &survey.access).await.unwrap_or_default();
            let is_jobs = |storage: &Storage| {
                jobs.iter()
                    .any(|job| job.is_enabled() && job.selects(&inspected.guest) && storage.name == job.storage.raw())
            };
            let may = |storage: &Storage| survey.access.may(&path(storage), "Datastore.AllocateSpace");
            usable.iter().max_by_key(|it| (may(it), is_jobs(it), it.shared, it.free()))
        }
    };
    match (chosen, request.text(&STORAGE)) {
        (Some(storage), _) => inspected.survey.require(plan, &path(storage), "Datastore.AllocateSpace"),
        (None, Some(name)) if !usable.is_empty() => {
            let others = listed(usable.iter().map(|storage| &storage.name));
            plan.fail(format!("'{}' takes no backups on {node} now; these do: {others}", escaped(name)));
        }
        (None, _) => plan.fail(format!("{node} has no storage for backups that this login may see")),
    }
    chosen.copied()
}

/// The last backup is the estimate for this one.
fn check_room(storage: &Storage, earlier: &[Backup], plan: &mut Plan) {
    let at_most = earlier.iter().max_by_key(|backup| backup.taken).and_then(|backup| backup.size);
    plan.check_space(&storage.name, storage.free(), SpaceNeeded { at_least: None, at_most });
}

/// A VM's disks are in a backup unless they say no, and a container's mount points only if they say yes.
pub fn is_backed_up(drive: &Drive, value: &str) -> bool {
    let says = Properties(value).get("backup").map(|_| Properties(value).flag("backup"));
    if drive.bus() == "mp" { says == Some(true) && drive.volume().is_some() } else { says != Some(false) }
}

fn warn_of_omissions(inspected: &Inspected, plan: &mut Plan) {
    let is_left_out = |disk: &Drive| !is_backed_up(disk, inspected.config.raw(&disk.slot));
    let left_out =
        listed(inspected.config.drives_of(DiskRole::Disk).into_iter().filter(is_left_out).map(|disk| disk.slot));
    if !left_out.is_empty() {
        plan.warn(format!("its config leaves these out of backups: {left_out}"));
    }
}

/// Told not to prune, the server refuses a backup beyond the storage's retention, unless that is lifted for it.
async fn exceeds_retention(
    client: &Client,
    inspected: &Inspected,
    storage: &Storage,
    earlier: &[Backup],
    plan: &mut Plan,
) -> bool {
    let (name, count) = (&storage.name, earlier.iter().filter(|backup| !backup.is_protected).count());
    let call = Path::node(&inspected.place.node).then("vzdump/defaults").param("storage", name.raw());
    let limit = match client.get::<BackupDefaults>(call).await {
        Ok(defaults) => defaults.limit(),
        Err(why) => {
            plan.not_checked(format!("the retention of {name}: {why}"));
            None
        }
    };
    let Some(limit) = limit else { return false };
    plan.say(format!("{name} keeps {} of a guest, so a later job may prune this one.", counted(limit, "backup")));
    if count >= limit && !inspected.survey.access.may(&format!("/storage/{}", name.raw()), "Datastore.Allocate") {
        plan.fail(format!("it has {count} on {name}, which is the limit; going beyond that needs Datastore.Allocate"));
        plan.suggest("Make a protected one, which does not count", plan.request().clone().with(&PROTECT, true));
    }
    count >= limit
}

struct BackUp {
    client: Client,
    place: GuestLocation,
    storage: String,
    options: Vec<(&'static str, String)>,
    /// What was there just before the write.
    earlier: OnceLock<Vec<Backup>>,
}

impl BackUp {
    async fn backups(&self) -> Result<Vec<Backup>> {
        backups::on_storage(&self.client, &self.place.node, &self.storage, Some(self.place.vmid)).await
    }
}

impl Step for BackUp {
    fn about(&self) -> StepAbout {
        let command = ShellCommand::new("vzdump").arg(self.place.vmid);
        StepAbout::new(format!("Back it up to {}", escaped(&self.storage)))
            .command(self.options.iter().fold(command, |command, (name, value)| command.option(name, value)))
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match self.backups().await {
            Ok(earlier) => _ = self.earlier.set(earlier),
            Err(why) => return Sent::Refused(why),
        }
        let write = Write::post(Path::node(&self.place.node).then("vzdump")).param("vmid", self.place.vmid);
        self.client.write(permit, &write.params(&self.options)).await
    }

    /// The server answers OK, and does nothing, for a guest that has left the node.
    async fn verify(&self, _: &Context) -> Result<Verification> {
        let is_new = |backup: &Backup| self.earlier.get().into_iter().flatten().all(|old| old.volume != backup.volume);
        Ok(match self.backups().await?.into_iter().find(|backup| is_new(backup) && backup.flaw().is_none()) {
            Some(new) => {
                Verification::noting(format!("The backup is {} ({}).", new.volume, new.size.unwrap_or_default()))
            }
            None => Verification::not_done("there is no new backup"),
        })
    }

    fn is_abortable(&self) -> bool {
        true
    }
}
