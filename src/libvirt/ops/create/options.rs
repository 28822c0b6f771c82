//! What the host offers to the wizard.

use super::hardware::{NO_NETWORK, USER_MODE};
use super::{LACKING, defaults};
use crate::libvirt::ops::prelude::*;
use crate::model::{CreateOptions, Spec, SpecKey as Key};
use crate::provision::catalogue::catalogue_entry;
use crate::provision::wizard_choices::{catalogue_choices, choice, pick_source, with_logins};

pub async fn create_options(host: &Host, draft: &Spec) -> Result<CreateOptions> {
    let (survey, catalogue, mut draft) = (Survey::take(host).await?, host.catalogue.images()?, draft.clone());
    let templates = survey.all_inspected().filter(|inspected| inspected.guest.is_template()).map(|inspected| {
        let size = inspected.guest.disk_total.map(|size| format!("{size} of disk"));
        choice(Key::Template, inspected.domain().name.clone(), size.unwrap_or_default())
    });
    let isos = survey.volumes.values().filter(|it| it.is("iso") && !it.path.raw().ends_with(HostPath::SEED));
    let mut choices: Vec<Choice> = templates
        .chain(survey.image_choices(Key::Image.name()))
        .chain(catalogue_choices(&catalogue))
        .chain(isos.map(|iso| choice(Key::Iso, iso.id(), format!("{} file", iso.capacity))))
        .collect();
    pick_source(&mut draft, &choices);
    let machine = &survey.machine;
    let resources = format!("{} of memory, {} cores", machine.memory, machine.cpus);
    choices.push(choice(Key::Node, machine.name.clone(), resources));
    choices.extend(TargetPool::choices(&survey.pools, Key::Storage.name()));
    choices.extend(survey.networks.iter().flatten().map(|network| Choice {
        unsuitable: (!network.is_active).then(|| "not active".into()),
        ..choice(Key::Bridge, network.handle.name.clone(), format!("{} network", network.mode))
    }));
    choices.push(choice(Key::Bridge, USER_MODE, "reaches out, but cannot be reached"));
    choices.push(choice(Key::Bridge, NO_NETWORK, "no network card"));
    let image = catalogue_entry(&draft, &catalogue);
    let options = CreateOptions { choices, defaults: defaults::fill(&survey, &draft, image), lacking: LACKING };
    Ok(with_logins(options, image))
}
