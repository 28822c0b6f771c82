//! Finds the guests with a given name. The server allows any number of guests to share a name.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::model::{Guest, GuestKind, Result, Text, escaped};
use crate::plan::{Claim, Plan};
use crate::proxmox::client::Client;
use crate::proxmox::cluster::{Cluster, Survey};

/// The cluster's list shows a new guest without its name, or with that of the last guest that had its VMID.
pub async fn named<'a>(client: &Client, survey: &'a Survey, name: &str) -> Vec<&'a Guest> {
    named_after_asking(client, survey, name, None).await
}

/// Asks one node, or all, for the names that its guests have now.
async fn named_after_asking<'a>(
    client: &Client,
    survey: &'a Survey,
    name: &str,
    only: Option<&Text>,
) -> Vec<&'a Guest> {
    let resources = &survey.resources;
    let online = resources.nodes.iter().filter(|node| !resources.is_offline(&node.name));
    let online = online.filter(|node| only.is_none_or(|only| *only == node.name));
    let lists =
        online.flat_map(|node| [GuestKind::Vm, GuestKind::Container].map(|kind| client.names(&node.name, kind)));
    let live: std::collections::HashMap<u32, Text> = join_all(lists).await.into_iter().flatten().flatten().collect();
    let is_named = |guest: &&Guest| {
        let held = guest.id.vmid().and_then(|vmid| live.get(&vmid)).or(guest.name.as_ref());
        held.is_some_and(|held| held.raw().eq_ignore_ascii_case(name))
    };
    resources.guests.iter().filter(is_named).collect()
}

/// Keeps a name that is free now for the plan's new guest. The clones of a series name their node, so that each does
/// not ask every node again.
pub fn reserve_name(cluster: &Arc<Cluster>, name: &str, node: Option<&Text>, plan: &mut Plan) {
    plan.holds(Claim::Name(name.to_lowercase().into()));
    let (cluster, name) = (cluster.clone(), name.to_owned());
    let node = node.cloned();
    plan.assumes(move || takers(cluster.clone(), name.clone(), node.clone()));
}

async fn takers(cluster: Arc<Cluster>, name: String, node: Option<Text>) -> Result<Vec<String>> {
    let survey = cluster.fresh_survey().await?;
    let taken =
        |guest: &Guest| format!("{} has been given the name {} since this plan was made", guest.id.key, escaped(&name));
    Ok(named_after_asking(&cluster.client, &survey, &name, node.as_ref()).await.into_iter().map(taken).collect())
}
