use crate::model::Volume;
use crate::model::operations::cdrom::{DRIVE, ISO};
use crate::proxmox::ops::create::defaults::files;
use crate::proxmox::ops::prelude::*;

pub struct Insert;

impl Op for Insert {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        editable_vm(subject, access, "VM.Config.CDROM")
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let survey = cluster.survey().await?;
        let node = &survey.guest(guest_of(request)?)?.node;
        let isos = files(&cluster.client, &survey, node, "iso").await;
        let choice = |iso: Volume| {
            let note = iso.size.map(|size| size.to_string()).unwrap_or_default();
            choice_for(&ISO, iso.id, note)
        };
        Ok(isos.into_iter().map(choice).collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let typed: String = request.required(&ISO)?;
        let iso = VolumeId::parse(&typed).filter(|iso| iso.folder() == Some("iso") && !typed.contains(','));
        let iso =
            iso.ok_or_else(|| ISO.fault(format_args!("'{}' is not like local:iso/debian.iso", escaped(&typed))))?;
        let (mut plan, edit) = editing::begin(cluster, request, "Insert a CD into").await?;
        let Some(mut edit) = edit else { return Ok(plan) };
        let node = &edit.inspected.place.node;
        if !edit.inspected.place.is_vm() {
            plan.fail("it is a container, which has no CD drive");
            return Ok(plan);
        }
        match cluster.client.find_file(node, &iso).await {
            Ok(found) => plan.require(found.is_some(), "the ISO is there", format!("{node} has no {iso}")),
            Err(why) => plan.fail(format!("cannot find {iso}: {why}")),
        }
        let drives: Vec<String> = edit.next.drives_of(DiskRole::Cdrom).into_iter().map(|drive| drive.slot).collect();
        let usual = ["ide2".into()].into_iter().chain(GuestConfig::slots("ide")).chain(GuestConfig::slots("sata"));
        let slot = match request.text(&DRIVE).map(str::to_lowercase) {
            Some(slot) if drives.contains(&slot) => Ok(slot),
            Some(slot) => (edit.first_free([slot.clone()].into_iter()))
                .filter(|slot| GuestConfig::is_slot(slot) && !slot.starts_with("virtio"))
                .ok_or(format!("{} is neither a CD drive nor a free IDE, SATA or SCSI slot", escaped(&slot))),
            None => drives.first().cloned().or(edit.first_free(usual)).ok_or("no slot is free for a CD drive".into()),
        };
        let Ok(slot) = slot.map_err(|why| plan.fail(why)) else { return Ok(plan) };
        if edit.next.drive(&slot).is_none_or(|drive| drive.volume() != Some(&iso)) {
            let drive = Properties(edit.value(&slot)).with_main(&typed, &["file", "volume", "size"]);
            edit.set(&slot, Properties(&drive).with("media", "cdrom"));
        }
        edit.finish(cluster, Some(format!("Put {iso} in {slot}")), &mut plan);
        Ok(plan)
    }
}
