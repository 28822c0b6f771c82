//! The storage that a new disk goes to.

use super::{Site, Sizes};
use crate::model::{Choice, Field, GuestKind, Size, Storage, Text, escaped, listed};
use crate::plan::Plan;
use crate::proxmox::cluster::Survey;
use crate::proxmox::wire::StorageType;

/// What a storage must accept to hold such a guest's disks.
pub fn disk_content(kind: GuestKind) -> &'static str {
    if kind == GuestKind::Vm { "images" } else { "rootdir" }
}

fn obstacle(survey: &Survey, storage: &Storage, content: &str) -> Option<String> {
    if !storage.content.is_empty() && !storage.content.iter().any(|held| *held == content) {
        Some(format!("does not accept `{content}` content"))
    } else if !storage.available {
        Some("is not available".into())
    } else {
        survey.access.needs(&format!("/storage/{}", storage.name.raw()), "Datastore.AllocateSpace").err()
    }
}

/// The node's storages, the usable ones first.
pub fn choices(survey: &Survey, node: &Text, field: &Field, content: &str) -> Vec<Choice> {
    let choice = |storage: &Storage| Choice {
        field: field.name,
        value: storage.name.clone(),
        note: match storage.free() {
            Some(free) => format!("{}, {free} free", StorageType(storage.kind.as_ref())),
            None => StorageType(storage.kind.as_ref()).to_string(),
        },
        unsuitable: obstacle(survey, storage, content),
    };
    let mut choices: Vec<Choice> = survey.resources.storage_on(node).map(choice).collect();
    choices.sort_by_key(|choice| choice.unsuitable.is_some());
    choices
}

/// Checks that the storage takes disks and has room, and that the wanted size is not below the image's.
pub async fn check(site: Site<'_>, name: &str, content: &str, sizes: Sizes, wanted: Option<Size>, plan: &mut Plan) {
    let (survey, node, shown) = (site.survey, site.node, escaped(name));
    if let (Some(wanted), Some(image)) = (wanted, sizes.virtual_size)
        && wanted < image
    {
        plan.fail(too_small(wanted, image));
    }
    let usable = || {
        listed(
            survey
                .resources
                .storage_on(node)
                .filter(|other| obstacle(survey, other, content).is_none())
                .map(|other| &other.name),
        )
    };
    let Some(storage) = survey.resources.storage(node, name) else {
        return plan.fail(format!(
            "{node} has no storage '{shown}' that this login may see; those for disks are: {}",
            usable()
        ));
    };
    let path = format!("/storage/{name}");
    match obstacle(survey, storage, content) {
        Some(why) if why.starts_with("needs") => return site.require(plan, &path, "Datastore.AllocateSpace"),
        Some(why) => return plan.fail(format!("{shown} {why}; the storages for disks are: {}", usable())),
        None => {}
    }
    let free = match site.cluster.client.storage_status(node, name).await {
        Ok(status) if status.active.flag() == Some(false) => {
            return plan.fail(format!("{shown} is not active on {node}"));
        }
        Ok(status) => status.avail.size(),
        Err(_) => storage.free(),
    };
    let Some(free) = free else { return plan.not_checked(format!("the free space on {shown}")) };
    if free < Size::mib(64) {
        return plan.fail(format!("{shown} is full: it has only {free} free"));
    }
    let whole = wanted.max(sizes.virtual_size);
    let needed = if StorageType(storage.kind.as_ref()).is_thick() { whole.or(sizes.data) } else { sizes.data };
    match (needed, whole) {
        (Some(needed), _) if needed > free => {
            plan.fail(format!("the disk needs {needed}, and {shown} has only {free} free"))
        }
        (_, Some(whole)) if whole > free => {
            plan.warn(format!(
                "{shown} has {free} free, so it would be overcommitted by a disk that can grow to {whole}"
            ));
        }
        _ => plan.pass(format!("{shown} has {free} free")),
    }
}

pub fn too_small(wanted: Size, image: Size) -> String {
    format!(
        "{} is below the image's virtual size of {image} ({}), and a disk cannot shrink",
        wanted.exact(),
        image.exact()
    )
}
