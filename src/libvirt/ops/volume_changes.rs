//! Every plan that rewrites or deletes files must declare them here. The client sends only writes that are declared.

use super::prelude::*;
use crate::libvirt::steps::{DeleteVolume, VolumeToDelete};
use crate::plan::{Owner, VolumeChange};

/// Refuses the plan if anything but its guest uses one of the files, or if `check` objects. Both are asked now, and
/// again in a step of their own.
pub fn rewrites(
    host: &Arc<Host>,
    survey: &Survey,
    inspected: &InspectedDomain,
    mut files: Vec<HostPath>,
    plan: &mut Plan,
    check: impl Fn(&Survey) -> Vec<String> + Send + Sync + 'static,
) {
    files.sort();
    files.dedup();
    let owner = inspected.key();
    let volumes = files.iter().map(|file| survey.name_of(file)).collect();
    plan.harms(VolumeChange { node: survey.machine.name.clone(), volumes, owner: Owner::Guest(owner) });
    if !inspected.is_up() {
        require_unchanged(host, files.iter().filter_map(|file| survey.volumes.get(file)), plan);
    }
    let disks = survey.own_files(inspected);
    Search::add(host, survey, "Check that nothing else uses its disks", plan, move |survey| {
        if survey.inspected(owner).is_ok_and(|inspected| survey.own_files(inspected) != disks) {
            return vec!["its disks have changed since this plan was made".into()];
        }
        let objection = |file| {
            let why = survey.why_keep(file, Except::guests(&[owner]))?;
            Some(format!("{} would be rewritten, but {why}", survey.name_of(file)))
        };
        files.iter().filter_map(objection).chain(check(survey)).collect()
    });
}

/// A file that has been written, or has taken the place of another, is not the one that the plan showed.
pub fn require_unchanged<'a>(host: &Host, volumes: impl IntoIterator<Item = &'a Volume>, plan: &mut Plan) {
    for volume in volumes.into_iter().filter(|volume| volume.times.is_some() && volume.path.is_plain_file()) {
        let (client, volume) = (host.client.clone(), volume.clone());
        plan.requires(move || {
            let (client, volume) = (client.clone(), volume.clone());
            async move {
                let has_changed = client.volume(&volume.handle).await?.is_some_and(|now| now.times != volume.times);
                let objection = || format!("{} has been written or replaced since this plan was made", volume.id());
                Ok(has_changed.then(objection).into_iter().collect())
            }
        });
    }
}

/// Those of a guest's volumes that nothing else uses. The plan says why the others stay.
pub fn unused(
    host: &Host,
    survey: &Survey,
    inspected: &InspectedDomain,
    volumes: &[&Volume],
    plan: &mut Plan,
) -> Vec<VolumeToDelete> {
    let (mut doomed, mut files) = (Vec::new(), Vec::new());
    for (index, volume) in volumes.iter().enumerate() {
        if volumes[..index].iter().any(|earlier| earlier.path == volume.path) {
            continue;
        }
        match VolumeToDelete::new(host, survey, volume, Except { files: &files, ..Except::guest(inspected) }) {
            Ok(unused) => {
                files.push(volume.path.clone());
                doomed.push(unused);
            }
            Err(why) => plan.warn(format!("{} is kept, because {why}", volume.id())),
        }
    }
    doomed
}

/// Adds the steps, which must come after the owner has let go of the volumes. One that turns out to be used is
/// spared, or refuses the plan if it was asked for by name.
pub fn deletes(
    host: &Arc<Host>,
    survey: &Survey,
    owner: Option<&InspectedDomain>,
    doomed: Vec<VolumeToDelete>,
    danger: Danger,
    plan: &mut Plan,
) {
    plan.harms(VolumeChange {
        node: survey.machine.name.clone(),
        volumes: doomed.iter().map(|it| it.volume.id()).collect(),
        owner: owner.map_or(Owner::Nobody, |inspected| Owner::Guest(inspected.key())),
    });
    require_unchanged(host, doomed.iter().map(|it| &it.volume), plan);
    for doomed in doomed {
        plan.touches(Touch::Storage(doomed.volume.handle.pool.clone()));
        let step = DeleteVolume::new(host, doomed, danger);
        plan.step(if owner.is_some() { step } else { step.or_refuse() });
    }
}
