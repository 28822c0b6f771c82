use std::collections::BTreeSet;

use crate::model::Aspect;
use crate::model::operations::config::TAG;
use crate::proxmox::ops::prelude::*;

pub struct Add;
pub struct Remove;

impl Op for Add {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        unlocked(permitted(subject, access, "VM.Config.Options")?)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, _: &Request) -> Result<Vec<Choice>> {
        tags_in_use(cluster).await
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let is_tag = |tag: &str| {
            !tag.starts_with(['-', '+', '.']) && tag.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.".contains(c))
        };
        if let Some(bad) = request.required(&TAG)?.iter().find(|tag| !is_tag(tag)) {
            let rule = "may hold only letters, digits and _-+. and must begin with a letter, a digit or _";
            return Err(TAG.fault(format_args!("'{}' {rule}", escaped(bad))));
        }
        retag(cluster, request, true).await
    }
}

impl Op for Remove {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        Add.applies(subject, access)?;
        unless(matches!(subject, Subject::Guest(guest) if guest.tags.is_empty()), "it has no tags")
    }

    /// The first guest's own come first.
    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        let own = cluster.survey().await?.guest(guest_of(request)?)?.tags.to_vec();
        let mut choices = tags_in_use(cluster).await?;
        choices.sort_by_key(|choice| !own.contains(&choice.value));
        Ok(choices)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        retag(cluster, request, false).await
    }
}

fn tags(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', ' ']).filter(|tag| !tag.is_empty())
}

async fn tags_in_use(cluster: &Cluster) -> Result<Vec<Choice>> {
    let survey = cluster.survey().await?;
    let used: BTreeSet<&Text> = survey.resources.guests.iter().flat_map(|guest| &*guest.tags).collect();
    let choice = |tag: &Text| choice_for(&TAG, tag.clone(), "");
    Ok(used.into_iter().map(choice).collect())
}

/// Letter case is ignored, as the server does by default.
async fn retag(cluster: &Cluster, request: &Request, adds: bool) -> Result<Plan> {
    let typed = request.required(&TAG)?.join(",");
    if typed.is_empty() {
        return Err(TAG.fault("it is required"));
    }
    let (mut plan, edit) = editing::begin(cluster, request, if adds { "Tag" } else { "Untag" }).await?;
    let Some(mut edit) = edit else { return Ok(plan) };
    plan.disregards(&[Aspect::Power, Aspect::Ha]);
    let (old, holds) = (edit.value("tags"), |list: &str, tag: &str| tags(list).any(|it| it.eq_ignore_ascii_case(tag)));
    let kept = tags(old).filter(|tag| adds || !holds(&typed, tag));
    let new = kept.chain(tags(&typed).filter(|tag| adds && !holds(old, tag))).collect::<Vec<_>>().join(";");
    edit.set("tags", new);
    edit.finish(cluster, Some(format!("{} {}", if adds { "Add" } else { "Remove" }, escaped(&typed))), &mut plan);
    Ok(plan)
}
