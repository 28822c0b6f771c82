use std::sync::Arc;

use async_trait::async_trait;

use super::{Op, permitted, unlocked};
use crate::model::{
    Choice, Error, Field, FieldKind, Operation, Presence, Request, Result, Subject, Takes, Text, names,
};
use crate::plan::Plan;
use crate::proxmox::access::Access;
use crate::proxmox::cloning::{Wishes, clone_step};
use crate::proxmox::cluster::Cluster;
use crate::proxmox::inspect::{Needs, guest_of, inspect};
use crate::proxmox::steps::NewGuest;

pub const NAME: Field =
    Field::new("name", FieldKind::Text, Presence::Optional, "The clone's name [default: the source's, with -clone]");
pub const VMID: Field =
    Field::new("vmid", FieldKind::Number, Presence::Optional, "The clone's VMID [default: the next free one]");
pub const NODE: Field = Field::new("node", FieldKind::Text, Presence::Optional, "Its node [default: the source's]");
pub const STORAGE: Field =
    Field::new("storage", FieldKind::Text, Presence::Optional, "The storage for its disks [default: the source's]");
pub const FULL: Field =
    Field::new("full", FieldKind::Flag, Presence::Optional, "Copy the disks, even where they could be shared");
pub const LINKED: Field =
    Field::new("linked", FieldKind::Flag, Presence::Rare, "Refuse, rather than make a full clone");

pub const CLONE: Operation = Operation {
    id: "clone",
    title: "Clone",
    about: "Clone a guest or a template: linked where possible, otherwise full",
    takes: Takes::OneGuest,
    fields: &[NAME, VMID, NODE, STORAGE, FULL, LINKED],
    urgent: false,
};

pub struct CloneGuest;

#[async_trait]
impl Op for CloneGuest {
    fn info(&self) -> &'static Operation {
        &CLONE
    }

    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        unlocked(permitted(subject, access, "VM.Clone")?)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let survey = cluster.survey().await?;
        let source = survey.guest(guest_of(request)?)?;
        let content = if source.kind == crate::model::GuestKind::Vm { "images" } else { "rootdir" };
        let nodes = survey.resources.nodes.iter().map(|node| Choice {
            field: NODE.name,
            value: node.name.clone(),
            note: String::new(),
            unsuitable: survey.resources.is_offline(&node.name).then(|| "offline".into()),
        });
        Ok(nodes.chain(crate::proxmox::images::target::choices(&survey, &source.node, &STORAGE, content)).collect())
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let linked = match (request.flag(&LINKED), request.flag(&FULL)) {
            (true, true) => return Err(Error::usage("give only one of --linked and --full")),
            (linked, full) => (linked || full).then_some(linked),
        };
        let usage = |field: &Field, why| Error::usage(format!("{}: {why}", field.name));
        let name = request.text(&NAME).map(names::guest_name).transpose().map_err(|why| usage(&NAME, why))?;
        let vmid = request.text(&VMID).map(names::vmid).transpose().map_err(|why| usage(&VMID, why))?;
        let needs = Needs { verb: "Clone", privileges: &["VM.Clone"], quorum: true };
        let (mut plan, source) = inspect(cluster, request, needs).await?;
        let Some(source) = source else { return Ok(plan) };
        let (client, guests) = (&cluster.client, &source.survey.resources.guests);

        let is_taken = |name: &str| guests.iter().any(|guest| guest.name.as_ref().is_some_and(|held| *held == name));
        if let Some(name) = name.as_ref().filter(|name| is_taken(name)) {
            plan.warn(format!("another guest is already called {name}"));
        }
        let stem = source.guest.name.as_ref().and_then(|name| names::guest_name(&format!("{name}-clone")).ok());
        let stem = stem.unwrap_or(format!("clone-of-{}", source.place.vmid));
        let mut spare = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let name = name.or_else(|| spare.find(|name| !is_taken(name))).unwrap_or_default();

        let node = request.text(&NODE).map_or(source.place.node.clone(), Text::from);
        let guest = NewGuest::choose(client, &source.survey, (&node, source.place.kind), vmid, &mut plan).await?;
        let wishes = Wishes { name: &name, storage: request.text(&STORAGE), linked, notes: None };
        let step = clone_step(client, &source, &guest, wishes, &mut plan).await;
        if plan.preview().failures().any(|failure| failure.starts_with("a linked clone")) {
            plan.offer("Make a full clone", request.clone().with(&LINKED, "").with(&FULL, true));
        }
        plan.step(step);
        Ok(plan)
    }
}
