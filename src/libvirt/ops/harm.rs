//! The way in for every plan that rewrites or deletes files.

use std::sync::Arc;

use crate::libvirt::host::Host;
use crate::libvirt::inspect::Seen;
use crate::libvirt::steps::{DeleteVolume, Doomed, Search};
use crate::libvirt::survey::{Except, Survey};
use crate::libvirt::xml::{HostPath, Volume};
use crate::model::Danger;
use crate::plan::Plan;

/// Refuses the plan if anything but its guest uses one of the files, or if `check` objects. Both are asked now, and
/// again in a step of their own.
pub fn rewrites(
    host: &Arc<Host>,
    survey: &Survey,
    seen: &Seen,
    mut files: Vec<HostPath>,
    plan: &mut Plan,
    check: impl Fn(&Survey) -> Vec<String> + Send + Sync + 'static,
) {
    files.sort();
    files.dedup();
    let owner = [seen.guest.id.key];
    Search::add(host, survey, "Check that nothing else uses its disks", plan, move |survey| {
        let objection = |file| {
            let why = survey.why_keep(file, Except::guests(&owner))?;
            Some(format!("{} would be rewritten, but {why}", survey.name_of(file)))
        };
        files.iter().filter_map(objection).chain(check(survey)).collect()
    });
}

/// Those of a guest's volumes that nothing else uses. The plan says why the others stay.
pub fn unused(host: &Host, survey: &Survey, seen: &Seen, volumes: &[&Volume], plan: &mut Plan) -> Vec<Doomed> {
    let (mut doomed, mut files) = (Vec::new(), Vec::new());
    for (index, volume) in volumes.iter().enumerate() {
        if volumes[..index].iter().any(|earlier| earlier.path == volume.path) {
            continue;
        }
        match Doomed::new(host, survey, volume, Except { files: &files, ..Except::guest(seen) }) {
            Ok(unused) => {
                files.push(volume.path.clone());
                doomed.push(unused);
            }
            Err(why) => plan.warn(format!("{} is kept, because {why}", volume.id())),
        }
    }
    doomed
}

/// Adds the steps, which must come after the guest has let go of the volumes.
pub fn deletes(host: &Arc<Host>, doomed: Vec<Doomed>, danger: Danger, plan: &mut Plan) {
    for volume in doomed {
        plan.step(DeleteVolume::new(host, volume, danger));
    }
}
