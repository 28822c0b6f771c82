use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;

use super::archive::{Archive, STORAGE};
use crate::model::{
    Choice, Error, Field, FieldKind, Group, GuestId, GuestKey, Mark, Operation, Presence, Request, Result, StepAbout,
    StoredVolume, Subject, Takes, Target, Text, escaped, names,
};
use crate::plan::{Context, Look, Made, Permit, Plan, Proof, Sent, Step};
use crate::proxmox::access::Access;
use crate::proxmox::backups::{age, is_of};
use crate::proxmox::client::{Client, Place};
use crate::proxmox::cluster::{Cluster, Survey};
use crate::proxmox::images::{Site, target};
use crate::proxmox::inspect::check_quorum;
use crate::proxmox::ops::Op;
use crate::proxmox::wire::VolumeId;

const VMID: Field =
    Field::new("vmid", FieldKind::Number, Presence::Optional, "The new guest's VMID [default: the next free one]");
const NAME: Field =
    Field::new("name", FieldKind::Text, Presence::Optional, "Its name [default: the one in the backup]");
const NODE: Field = Field::new(
    "node",
    FieldKind::Text,
    Presence::Optional,
    "Its node, for a backup on shared storage [default: the original's]",
);

pub const RESTORE: Operation = Operation {
    id: "backup-restore",
    title: "Restore",
    about: "Restore a backup as a new, stopped guest",
    group: Group::Backups,
    takes: Takes::Volumes,
    fields: &[VMID, NAME, STORAGE, NODE],
    urgent: false,
};

/// Each race has a winner, so this many restores can start at once.
const MOST_RACES: usize = 20;

pub struct Restore;

fn stored(request: &Request) -> Result<(&StoredVolume, VolumeId)> {
    let Target::Volume(stored) = &request.target else { return Err(Error::usage("a restore is done to a backup")) };
    let volume = VolumeId::parse(stored.key.raw()).filter(|volume| volume.folder() == Some("backup"));
    let list = stored.storage.source.command("backup list");
    let fault = || Error::usage(format!("{} is not a backup", stored.key)).hint(format!("`{list}` names them."));
    Ok((stored, volume.ok_or_else(fault)?))
}

/// The nodes that can read the backup.
fn nodes<'a>(survey: &'a Survey, stored: &'a StoredVolume) -> impl Iterator<Item = &'a Text> {
    let rows = survey.resources.storage.iter().filter(|row| row.name == stored.storage.name && row.available);
    let reaching = rows.filter(|row| row.shared || row.node == stored.storage.node).map(|row| &row.node);
    reaching.filter(|node| !survey.resources.is_offline(node))
}

#[async_trait]
impl Op for Restore {
    fn info(&self) -> &'static Operation {
        &RESTORE
    }

    fn applies(&self, _: Subject<'_>, _: &Access) -> Result<(), String> {
        Err("select a backup first".into())
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let (survey, (stored, volume)) = (cluster.survey().await?, stored(request)?);
        let content =
            if ["vzdump-lxc-", "/ct/"].iter().any(|sign| volume.name().contains(sign)) { "rootdir" } else { "images" };
        let node =
            |name: &Text| Choice { field: NODE.name, value: name.clone(), note: String::new(), unsuitable: None };
        Ok(nodes(&survey, stored)
            .map(node)
            .chain(target::choices(&survey, &stored.storage.node, &STORAGE, content))
            .collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (stored, volume) = stored(request)?;
        let wanted = request.text(&VMID).map(names::vmid).transpose().map_err(|why| VMID.fault(why))?;
        let name = request.text(&NAME).map(names::guest_name).transpose().map_err(|why| NAME.fault(why))?;
        let (client, survey) = (&cluster.client, cluster.survey().await?);
        let mut plan = Plan::new(request, format!("Restore {}", escaped(volume.file_name())));
        check_quorum(&mut plan, &survey, true);
        let reader =
            nodes(&survey, stored).find(|node| **node == stored.storage.node).or(nodes(&survey, stored).next());
        let Some(reader) = reader else {
            plan.fail(format!("no node can read {} now", stored.storage.name));
            return Ok(plan);
        };
        let Some(archive) = Archive::read(client, reader, &volume, &mut plan).await else { return Ok(plan) };
        let backup = &archive.backup;
        let original = backup.vmid.and_then(|vmid| survey.resources.guest(vmid)).filter(|guest| is_of(backup, guest));
        let node = match request.text(&NODE) {
            Some(typed) => nodes(&survey, stored).find(|node| node.raw().eq_ignore_ascii_case(typed)),
            None => {
                nodes(&survey, stored).find(|node| original.is_some_and(|guest| guest.node == **node)).or(Some(reader))
            }
        };
        let Some(node) = node else {
            let able = crate::model::listed(nodes(&survey, stored));
            plan.fail(format!("that node cannot read the backup; these can: {able}"));
            return Ok(plan);
        };
        let vmid = match wanted {
            Some(vmid) => vmid,
            None => client.next_vmid().await?,
        };
        let taken = format!("{vmid} is taken; `backup restore-in-place` is what restores over a guest");
        plan.require(client.is_vmid_free(vmid).await?, format!("{vmid} is free"), taken);
        let (site, place) =
            (Site { cluster, survey: &survey, node }, Place { node: node.clone(), kind: archive.kind, vmid });
        site.require(&mut plan, &place.acl(), "VM.Allocate");
        let storage = archive.check_storage(site, request.text(&STORAGE), &mut plan).await;
        archive.check_config(site, &mut plan).await;

        let shown = name.clone().or(archive.name().map(Text::to_string)).unwrap_or_default();
        plan.retitle(format!("Restore {shown} as {vmid} on {node}"));
        plan.say(format!("It is made from the backup taken {}, and left stopped.", age(backup)));
        let mut options: Vec<(&str, String)> = storage.map(|storage| ("storage", storage)).into_iter().collect();
        if let Some(name) = name {
            site.require(
                &mut plan,
                &place.acl(),
                if archive.is_vm() { "VM.Config.Options" } else { "VM.Config.Network" },
            );
            options.push((if archive.is_vm() { "name" } else { "hostname" }, name));
        }
        // An original that this login may not see exists all the same.
        let is_gone = match backup.vmid.filter(|_| original.is_none()) {
            Some(old) => client.is_vmid_free(old).await?,
            None => false,
        };
        if is_gone {
            plan.say("The guest that was backed up is gone, so this one keeps its MAC addresses.");
        } else {
            plan.say("It gets new MAC addresses, and does not start with its node.");
            plan.warn("it has the original's host name, keys and fixed addresses, so take care if both run");
            options.push(("unique", "1".into()));
            if archive.config.flag("onboot") {
                site.require(&mut plan, &place.acl(), "VM.Config.Options");
                options.push(("onboot", "0".into()));
            }
        }
        let (client, vmid) = (client.clone(), AtomicU32::new(vmid));
        plan.step(RestoreNew { client, archive, place, vmid, takes_any_vmid: wanted.is_none(), options });
        Ok(plan)
    }
}

struct RestoreNew {
    client: Client,
    archive: Archive,
    place: Place,
    /// The one in `place`, unless someone else has taken that meanwhile.
    vmid: AtomicU32,
    takes_any_vmid: bool,
    options: Vec<(&'static str, String)>,
}

impl RestoreNew {
    fn place(&self) -> Place {
        Place { vmid: self.vmid.load(Ordering::Relaxed), ..self.place.clone() }
    }
}

#[async_trait]
impl Step for RestoreNew {
    fn about(&self) -> StepAbout {
        StepAbout::new(format!("Restore it as {}", self.place.vmid))
            .command(self.archive.command(&self.place, &self.options))
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        let mut races = 0;
        loop {
            let sent = self.client.write(permit, &self.archive.write(&self.place(), &self.options)).await;
            let is_taken = |why: &Error| {
                ["already exists", "File exists", "got timeout"].iter().any(|it| why.message.contains(it))
            };
            if !matches!(&sent, Sent::Refused(why) if self.takes_any_vmid && races < MOST_RACES && is_taken(why)) {
                return sent;
            }
            match self.client.next_vmid().await {
                Ok(vmid) => self.vmid.store(vmid, Ordering::Relaxed),
                Err(why) => return Sent::Refused(why),
            }
            races += 1;
        }
    }

    /// Without the task, a guest with this VMID might be someone else's.
    async fn look(&self, context: &Context) -> Result<Look> {
        let place = self.place();
        if context.task.is_none() || !self.archive.is_restored_in(&self.client.config(&place).await?) {
            return Ok(Look::NotYet(format!("the restore of {}", place.vmid)));
        }
        let guest = GuestId { source: self.client.source.clone(), key: GuestKey::Vmid(place.vmid) };
        let proof = Proof { task: context.task.clone(), ..Proof::of_mark(Mark::random()) };
        Ok(Look::Done {
            made: vec![Made::Guest { guest, proof }],
            notes: vec![format!("The new guest is {}.", place.vmid)],
        })
    }

    /// The server takes back a restore that it is told to stop.
    fn is_abortable(&self) -> bool {
        true
    }

    fn commits(&self) -> bool {
        true
    }
}
