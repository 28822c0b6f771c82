use super::prelude::*;
use crate::model::operations::clone::CLONE;
use crate::model::operations::repair::{OVERLAY, REPLACE_DISK};
use crate::model::{Size, Volume};
use crate::proxmox::doctor::facts::VolumePresence;

pub const RULE: Rule = RuleInfo {
    id: "undersized-disk",
    title: "An overlay that is smaller than its base image",
    finds: "The storage lists a linked clone's disk as smaller than the base image under it. The `size=` in the config \
            can hide this.",
    spares: "An overlay that is as large as its base or larger, however little space it takes. One whose template was \
             grown afterwards is a note.",
    remedy: "Never resize it, because that hides the base image's data behind zeros. Give the VM a fresh copy of the \
             base image, keeping the old disk.",
}
.checked_by(Check::Guest(check), &[Need::Config, Need::Content, Need::StorageState, Need::Tasks]);

/// More than an overlay's own tables take, so a guest has been running from it.
const WRITTEN: Size = Size::mib(32);

fn check(facts: &Facts, guest: &Guest, output: &mut RuleOutput) -> Known<()> {
    let Some(config) = facts.settled_vm_config(guest)? else { return Ok(()) };
    for drive in config.drives_of(DiskRole::Disk) {
        let Some(volume) = drive.volume() else { continue };
        // A disk that cannot be seen counts as not checked only if its name says that it is an overlay.
        let requirement = facts.requirement(guest, volume);
        let requirement = if volume.base_image().is_some() { output.or_skip(requirement) } else { requirement.ok() };
        let Some(VolumePresence::Listed(row)) =
            requirement.filter(|_| !volume.is_base_image() || volume.base_image().is_some())
        else {
            continue;
        };
        match facts.base_of(guest, volume, row) {
            Some(base) if row.size.is_some() && row.size < base.size => {
                output.found(finding(facts, guest, &drive, row, base).part(drive.slot.as_str()));
            }
            None if volume.base_image().is_some() => {
                output.or_skip::<()>(Err("the base image is not in the storage's listing".into()));
            }
            _ => {}
        }
    }
    Ok(())
}

fn finding(facts: &Facts, guest: &Guest, drive: &Drive, overlay: &Volume, base: &Volume) -> FindingDraft {
    let (size, base_size, slot) = (overlay.size.unwrap_or_default(), base.size.unwrap_or_default(), &drive.slot);
    let template = base.owner.and_then(|vmid| facts.resources.guest(vmid));
    let was_grown = template.is_some_and(|template| {
        let mut resizes = facts
            .recent(&template.node)
            .filter(|task| task.work == Work::ResizeDisk && task.guest == Some(template.id.key));
        resizes.any(|task| task.state.succeeded())
    });
    let evidence = format!("{} is {} bytes, and its base {} is {}", overlay.id, size.0, base.id, base_size.0);
    if drive.size == Some(size) && (was_grown || overlay.used > Some(WRITTEN)) {
        let cause =
            "The template's disk seems to have been grown after this clone was made, which does the clone no harm.";
        return FindingDraft::new(
            Severity::Note,
            format!("{slot} ({size}) is smaller than its base image ({base_size})"),
            cause,
        )
        .evidence(evidence)
        .advise("If the guest boots, leave it as it is.");
    }
    let cause = "The overlay was created or shrunk outside the API. The guest sees only the start of the image, so it \
                 starts but cannot boot.";
    let draft = FindingDraft::new(
        Severity::Error,
        format!("{slot} is {size}, on a base image of {base_size}, so it cannot boot"),
        cause,
    )
    .evidence(evidence)
    .evidence_all(
        drive
            .size
            .filter(|label| *label != size)
            .map(|label| format!("the config's `size={}` hides it", label.exact())),
    )
    .advise(
        "Do not resize it: the added space reads as zeros and permanently hides the base image's data. A fresh clone \
         of the base image is complete, and the old disk is kept.",
    );
    let replace = request(&REPLACE_DISK, guest).with(&OVERLAY, slot);
    // The server copies a guest's disk only on that guest's own node.
    let draft = if template.is_none_or(|template| template.node == guest.node) {
        draft.fix(AutoFix::Chosen, "Give it a fresh clone of the base, keeping the old disk", replace)
    } else {
        draft
    };
    template.into_iter().fold(draft, |draft, template| {
        draft.fix(
            AutoFix::Chosen,
            format!("Clone {} to a new VM, leaving this one", template.id.key),
            request(&CLONE, template),
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::proxmox::doctor::facts::fixture::{AUDITOR, GIB, Lab};

    const OVERLAY: &str = "nas:900/base-900-disk-0.qcow2/100/vm-100-disk-0.qcow2";

    fn clone(label: &str, row: Value) -> Lab {
        let lab = Lab::new().vm(900, "template: 1|scsi0: nas:900/base-900-disk-0.qcow2");
        lab.vm(100, &format!("scsi0: {OVERLAY},size={label}")).volume(OVERLAY, row)
    }

    #[test]
    fn the_listing_decides_whatever_the_config_says() {
        let finding = clone("8G", json!({"size": 1024})).finds(&RULE, Severity::Error);
        assert!(finding.shows("`size=8G` hides it"));
        assert_eq!(finding.operations(), ["replace-disk", "clone"]);
        clone("1G", json!({"size": GIB})).finds(&RULE, Severity::Error);
    }

    #[test]
    fn a_zfs_clone_is_found_by_its_parent() {
        let lab = Lab::new().vm(900, "template: 1|scsi0: zfs:base-900-disk-0").vm(100, "scsi0: zfs:vm-100-disk-0");
        lab.volume("zfs:vm-100-disk-0", json!({"size": 8192, "parent": "base-900-disk-0@__base__"}))
            .finds(&RULE, Severity::Error);
    }

    #[test]
    fn a_thin_or_a_larger_overlay_is_spared() {
        clone("8G", json!({"used": 4096})).spares(&RULE);
        clone("32G", json!({"size": 32 * GIB})).spares(&RULE);
    }

    #[test]
    fn a_template_that_was_grown_later_is_only_a_note() {
        clone("2G", json!({"size": 2 * GIB, "used": GIB})).finds(&RULE, Severity::Note);
        clone("2G", json!({"size": 2 * GIB})).task("pve1:resize:900", 600, Some("OK"), "").finds(&RULE, Severity::Note);
    }

    #[test]
    fn a_hidden_disk_is_not_checked() {
        clone("8G", json!({"size": 1024})).seen_with(AUDITOR).skips(&RULE, "hidden from this login");
    }
}
