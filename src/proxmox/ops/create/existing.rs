//! A spec that is run again finds its guest, and changes nothing.

use std::sync::Arc;

use super::verdict::boot_disk;
use crate::model::{AgentWish, DiskRole, Guest, GuestKind, Size, Spec, SpecKey, escaped, listed};
use crate::plan::{Claim, Plan};
use crate::proxmox::client::Place;
use crate::proxmox::cluster::{Cluster, Survey};
use crate::proxmox::copies::without_copies;
use crate::proxmox::usage::{named, reserve_name};
use crate::proxmox::wire::GuestConfig;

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
    let config = async { client.next_config(&Place::of(guest)?).await };
    match config.await {
        Ok(config) if config.lock().is_some_and(|lock| matches!(lock.raw(), "create" | "clone")) => {
            let doctor = guest.id.command("doctor");
            plan.fail(format!("{vmid} is still being made, or its making died; `{doctor}` tells which"));
        }
        Ok(config) if config.drives().iter().all(|drive| drive.role != DiskRole::Disk) => {
            plan.fail(format!("{vmid} has no disk: it is still being made, or its making was cut short"));
        }
        Ok(config) => {
            let differences = differences(spec, guest, &config, &SpecKey::ALL);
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

/// How a guest that was made from the spec differs from it, in the settings that a resumed plan would write.
pub fn changed_settings(spec: &Spec, guest: &Guest, config: &GuestConfig) -> Vec<String> {
    use SpecKey::*;
    differences(spec, guest, config, &[Cores, Memory, Cpu, Bridge, Vlan, Tags, OnBoot, User, Ip, Ip6])
}

/// Only of the keys that the spec sets.
fn differences(spec: &Spec, guest: &Guest, config: &GuestConfig, keys: &[SpecKey]) -> Vec<String> {
    let text = |key: &str| config.get(key).map(|value| value.raw().to_owned());
    let (disk, nic) = (boot_disk(config), config.nics().into_iter().next());
    let is_vm = guest.kind == GuestKind::Vm;
    let network = text(if is_vm { "ipconfig0" } else { "net0" }).unwrap_or_default();
    let address = |key: &str| network.split(',').find_map(|part| Some(part.strip_prefix(key)?.to_owned()));
    // A guest that was set up from a seed keeps these to itself.
    let shows_cloud_init = !is_vm || config.volumes().iter().any(|volume| volume.is_cloud_init());
    let sorted = |list: &str| {
        let mut items: Vec<_> = list.split([';', ' ', '\n']).map(str::to_lowercase).collect();
        items.sort();
        items.dedup();
        items.join(", ")
    };
    let actual = |key: SpecKey| {
        Some(match key {
            SpecKey::Node => Some(guest.node.raw().into()),
            SpecKey::Pool => guest.pool.as_ref().map(|pool| pool.raw().into()),
            SpecKey::Storage => disk.as_ref().and_then(|disk| Some(disk.volume()?.storage().into())),
            SpecKey::Disk => disk.as_ref().and_then(|disk| disk.size).map(Size::exact),
            SpecKey::Cores => text("cores").or(is_vm.then(|| "1".into())),
            SpecKey::Memory => config.memory().map(Size::exact),
            SpecKey::Cpu => text("cpu"),
            SpecKey::Bridge => nic.as_ref().and_then(|nic| Some(nic.bridge.as_ref()?.raw().into())),
            SpecKey::Vlan => nic.as_ref().and_then(|nic| Some(nic.vlan?.to_string())),
            SpecKey::Tags => text("tags").as_deref().map(sorted),
            SpecKey::OnBoot => Some(config.flag("onboot").to_string()),
            SpecKey::AsTemplate => Some(config.is_template().to_string()),
            SpecKey::Agent => Some(config.agent_enabled().to_string()),
            SpecKey::Firmware => Some(if text("bios").as_deref() == Some("ovmf") { "uefi" } else { "bios" }.into()),
            _ if !shows_cloud_init => return None,
            SpecKey::User => text("ciuser"),
            SpecKey::Ip => address("ip="),
            SpecKey::Gateway => address("gw="),
            SpecKey::Ip6 => address("ip6="),
            SpecKey::Gateway6 => address("gw6="),
            SpecKey::Dns => text("nameserver").as_deref().map(sorted),
            SpecKey::SearchDomain => text("searchdomain"),
            _ => return None,
        })
    };
    let difference = |key: &SpecKey| {
        let wanted = match key {
            SpecKey::Agent => (spec.agent? != AgentWish::Off).to_string(),
            SpecKey::Tags | SpecKey::Dns => sorted(&spec.get(*key)?),
            _ => spec.get(*key)?,
        };
        let actual = actual(*key)?.unwrap_or("not set".into());
        (actual != wanted).then(|| format!("{} is {}, and the spec says {wanted}", key.name(), escaped(&actual)))
    };
    keys.iter().filter_map(difference).collect()
}
