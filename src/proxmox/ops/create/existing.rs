//! A spec that is run again finds its guest, and changes nothing.

use crate::model::{Spec, SpecKey};
use crate::proxmox::cluster::template_copies::without_copies;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::preflight::spec_differences::differences;
use crate::proxmox::usage::{named, reserve_name};

/// True when the plan is complete with that: there is nothing to do, or it is unclear which guest is meant.
pub async fn report(
    cluster: &Arc<Cluster>,
    survey: &Survey,
    spec: &Spec,
    kind: Option<GuestKind>,
    plan: &mut Plan,
) -> bool {
    let client = &cluster.client;
    let mut named = named(client, survey, &spec.name).await;
    if spec.vmid.is_none() {
        named = without_copies(client, &survey.resources, named).await;
    }
    let found = match (spec.vmid, &named[..]) {
        (Some(vmid), _) => named.iter().find(|guest| guest.id.vmid() == Some(vmid)),
        (None, []) => None,
        (None, [only]) => Some(only),
        (None, several) => {
            let vmids = listed(several.iter().map(|guest| guest.id.key));
            plan.fail(format!("{vmids} are all called {}; give `vmid` to say which is meant", spec.name));
            return true;
        }
    };
    let Some(guest) = found.filter(|guest| kind.is_none_or(|kind| kind == guest.kind)) else {
        match named.first().filter(|_| found.is_none() || spec.vmid.is_none()) {
            Some(other) if spec.vmid.is_some() => plan.warn(format!("{} already has that name", other.id.key)),
            Some(other) => plan.fail(format!("the name is taken by the {} {}", other.kind.word(), other.id.key)),
            None if spec.vmid.is_none() => reserve_name(cluster, &spec.name, None, plan),
            None => {}
        }
        return false;
    };
    let (vmid, node) = (guest.id.key, &guest.node);
    // Another plan may still be making it.
    plan.shares(claim(&spec.name, spec.vmid));
    plan.name_guest(guest.id.clone());
    plan.retitle(format!("Create {}, which exists as {vmid} on {node}", spec.name));
    let config = async { client.next_config(&GuestLocation::of(guest)?).await };
    match config.await {
        Ok(config) if config.lock().is_some_and(|lock| matches!(lock, Lock::Create | Lock::Clone)) => {
            let doctor = guest.id.command("doctor");
            plan.fail(format!(
                "{vmid} is still being created, or its creation was interrupted; `{doctor}` tells which"
            ));
        }
        Ok(config) if config.drives().iter().all(|drive| drive.role != DiskRole::Disk) => {
            plan.fail(format!("{vmid} has no disk: it is still being created, or its creation was interrupted"));
        }
        Ok(config) => {
            let differences = differences(spec, guest, &config, SpecKey::ALL);
            plan.say("Nothing is created, and nothing is changed.");
            if differences.is_empty() {
                plan.pass("it matches the spec, apart from its source, keys and password, which are not compared");
            }
            differences.into_iter().for_each(|difference| plan.warn(difference));
        }
        Err(why) => plan.not_checked(format!("whether it matches the spec: {why}")),
    }
    true
}

/// Specs with different VMIDs may have one name.
pub fn claim(name: &str, vmid: Option<u32>) -> Claim {
    let name = name.to_lowercase();
    Claim::Name(vmid.map(|vmid| format!("{name} as {vmid}")).unwrap_or(name).into())
}
