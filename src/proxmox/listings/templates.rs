use super::prelude::*;
use crate::model::operations::clone::CLONE;
use crate::model::operations::template::{DISTRIBUTE, REFRESH};
use crate::model::{CopyStatus, GuestKind, Node, Request, Template};
use crate::proxmox::cluster::template_copies;
use crate::proxmox::wire::Resources;

pub const LIST: Listing = Listing::new("templates", "Templates", Group::Templates, &[TargetKind::Source])
    .about("Which node has which template")
    .columns(&[
        Column::new("name", "NAME"),
        Column::new("node", "NODE"),
        Column::new("vmid", "ID"),
        Column::new("storage", "STORAGE"),
        Column::new("clones", "CLONES"),
        Column::new("state", "STATE"),
        Column::new("lacking", "NO LINKED CLONES ON"),
    ])
    .when_empty("There are no templates. A stopped guest's action menu converts it to one.");

pub struct Templates;

impl Lister for Templates {
    async fn list(&self, cluster: &Arc<Cluster>, _: Query<'_>) -> Result<Table> {
        let resources = cluster.resources().await?;
        let all = template_copies::templates(&cluster.client, &resources).await;
        Ok(all.iter().map(|template| row(template, &all, &resources)).collect::<Vec<_>>().into())
    }
}

fn row(template: &Template, all: &[Template], resources: &Resources) -> Row {
    let (guest, word) = (&template.guest, template.standing.word());
    let state = match template.standing {
        CopyStatus::Original => word.into(),
        CopyStatus::Current => Cell::State(word.into(), Tone::Good),
        CopyStatus::Outdated | CopyStatus::Orphaned | CopyStatus::Unknown => Cell::State(word.into(), Tone::Warning),
    };
    let cells = [
        guest.name.clone().into(),
        guest.node.clone().into(),
        guest.id.vmid().into(),
        template.storage.clone().into(),
        template.linked_clones.map(|can| if can { "linked" } else { "full" }).into(),
        state,
        (template.standing == CopyStatus::Original).then(|| unserved_nodes(template, all, resources)).into(),
    ];
    let original = all.iter().find(|other| Some(other.guest.id.key) == template.copy_of).unwrap_or(template);
    let request = |operation| Request::new(operation, Target::Guest(original.guest.id.clone()));
    let row = Row::new(guest.id.key.to_string(), cells)
        .about(Target::Guest(guest.id.clone()))
        .with_suggestion("Clone", request(&CLONE));
    match template.standing {
        CopyStatus::Outdated => row.with_suggestion("Refresh the copies", request(&DISTRIBUTE).with(&REFRESH, true)),
        CopyStatus::Original if guest.kind == GuestKind::Vm => {
            row.with_suggestion("Copy to every node", request(&DISTRIBUTE))
        }
        _ => row,
    }
}

/// The nodes on which neither this original nor a current copy of it can be linked-cloned.
fn unserved_nodes(original: &Template, all: &[Template], resources: &Resources) -> Vec<Text> {
    let is_current =
        |copy: &&Template| copy.copy_of == Some(original.guest.id.key) && copy.standing == CopyStatus::Current;
    let usable = || all.iter().filter(is_current).chain([original]).filter(|it| it.linked_clones != Some(false));
    let is_served = |node: &Node| {
        let is_shared = |name: &Text| resources.is_shared(&node.name, name.raw());
        usable().any(|template| template.guest.node == node.name || template.storage.iter().all(is_shared))
    };
    resources.nodes.iter().filter(|node| !is_served(node)).map(|node| node.name.clone()).collect()
}
