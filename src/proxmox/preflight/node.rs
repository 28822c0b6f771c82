//! The checks with which a plan on a node, or on one of its storages, begins.

use std::sync::Arc;

use super::guest::check_quorum;
use crate::model::{Error, Node, NodeStatus, Request, Result, StoredVolume, Subject, Target, Text, listed};
use crate::plan::Plan;
use crate::proxmox::cluster::{Cluster, Survey};

/// The node of a menu, unless it is down.
pub fn online(subject: Subject<'_>) -> Result<&Node, String> {
    match subject {
        Subject::Node(node) if node.status == NodeStatus::Offline => Err("offline".into()),
        Subject::Node(node) => Ok(node),
        _ => Err("not a node".into()),
    }
}

/// Fails the plan, and is false, unless the node is there to take a guest.
pub fn check_node(survey: &Survey, node: &Text, plan: &mut Plan) -> bool {
    let resources = &survey.resources;
    let fault = if resources.node(node).is_none() {
        format!("there is no node '{node}'; the nodes are: {}", listed(resources.nodes.iter().map(|node| &node.name)))
    } else if resources.is_offline(node) {
        format!("{node} is offline")
    } else {
        return true;
    };
    plan.fail(fault);
    false
}

/// `lead` is put before the node's name to make the plan's title.
pub async fn begin(cluster: &Cluster, request: &Request, lead: &str) -> Result<(Plan, Arc<Survey>, Text)> {
    let node = match &request.target {
        Target::Node(node) => node.name.clone(),
        Target::Storage(storage) | Target::Volume(StoredVolume { storage, .. }) => storage.node.clone(),
        _ => return Err(Error::usage(format!("{} is not done to a guest or a task", request.operation))),
    };
    let survey = cluster.survey().await?;
    let mut plan = Plan::new(request, format!("{lead} {node}"));
    check_quorum(&mut plan, &cluster.client, &survey, true);
    match survey.resources.node(&node).map(|row| row.status) {
        None => plan.fail(format!("there is no node '{node}'")),
        Some(NodeStatus::Offline) => plan.fail(format!("{node} is offline")),
        Some(_) => plan.pass(format!("{node} is up")),
    }
    Ok((plan, survey, node))
}
