//! A clone, changed to fit the spec.

use super::boot::{Agent, Boot};
use super::creation::Creation;
use super::read_back::ReadBack;
use super::settings::Settings;
use super::{as_template, hardware};
use crate::model::operations::clone::CLONE;
use crate::model::{AgentSetting, Blocker, CloneKind, SpecKey};
use crate::proxmox::images::Grow;
use crate::proxmox::images::target::too_small;
use crate::proxmox::ops::prelude::*;
use crate::proxmox::preflight::spec_differences::boot_disk;
use crate::proxmox::steps::clone::{CloneOptions, clone_step};

pub async fn plan(creation: &Creation<'_>, template: &Guest, plan: &mut Plan) -> Result<()> {
    let (spec, client, label) = (&creation.spec, creation.client, template.label());
    let request = Request::new(&CLONE, Target::Guest(template.id.clone()));
    let (probe, source) = inspect_quorum_optional(creation.cluster, &request, "Clone", &[]).await?;
    let Some(source) = source else {
        probe.preview().failures().for_each(|why| plan.fail(format!("{label}: {why}")));
        return Ok(());
    };
    source.survey.require(plan, &source.place.acl(), "VM.Clone");
    let linked = spec.clone.map(|kind| kind == CloneKind::Linked);
    let options =
        CloneOptions { name: &spec.name, storage: spec.storage.as_deref(), linked, notes: spec.description.as_deref() };
    let step = clone_step(client, &source, &creation.guest, options, plan).await;
    if plan.is_blocked_by(Blocker::NoLinkedClone) {
        plan.suggest("Make a full clone", creation.amended(|spec| spec.clone = Some(CloneKind::Full)));
    }
    plan.step(step);
    let Some(disk) = boot_disk(&source.config) else {
        plan.fail(format!("{label} has no disk"));
        return Ok(());
    };
    super::checks::addresses(creation, Some(&source.config), plan).await;
    let settings = changes(creation, &source, &disk, plan);
    let rewires = spec.bridge.is_some() || spec.vlan.is_some();
    let addresses = if source.place.is_vm() { Vec::new() } else { creation.identity.addresses() };
    if rewires || !addresses.is_empty() {
        if source.config.get("net0").is_none() && spec.bridge.is_none() {
            plan.fail(format!("{label} has no network device; give `bridge` to add one"));
        }
        plan.step(rewire(creation, &source.config, addresses));
    }
    if !settings.is_empty() {
        plan.step(settings.step(creation, "Apply the spec's settings"));
    }
    match (spec.disk, disk.size) {
        (Some(wanted), Some(size)) if wanted < size => plan.fail(too_small(wanted, size)),
        (Some(wanted), size) if Some(wanted) != size => plan.step(grow(creation, &disk.slot, wanted)),
        _ => {}
    }
    plan.step(ReadBack::new(creation, spec.disk.or(disk.size)));

    let agent = match spec.agent {
        _ if !source.place.is_vm() => Agent::None,
        Some(AgentSetting::Off) => Agent::None,
        Some(_) => Agent::Demanded,
        None if source.config.agent_enabled() => Agent::Expected,
        None => Agent::None,
    };
    if spec.is_template() {
        as_template::convert(creation, plan);
    } else if spec.starts() {
        let cloud_init = source.config.has_cloud_init_drive() || !spec.cloud_init.is_empty();
        Boot::new(creation, agent, cloud_init && source.place.is_vm()).steps(creation, plan, |_| {});
    }
    Ok(())
}

fn changes(creation: &Creation<'_>, source: &Inspected, disk: &Drive, plan: &mut Plan) -> Settings {
    use SpecKey::*;
    let (spec, config, label) = (&creation.spec, &source.config, source.guest.label());
    let network = config.get(if source.place.is_vm() { "ipconfig0" } else { "net0" }).map_or("", |text| text.raw());
    if network.contains('/') && creation.identity.addresses().is_empty() {
        plan.warn(format!("it inherits the fixed address of {label}; give `ip` for one of its own"));
    }
    if !source.place.is_vm() {
        let for_vms = [Cpu, Agent, User, Password, PasswordEnv, AskPassword, SshKeys, Snippet];
        for key in for_vms.into_iter().filter(|key| spec.has(*key)) {
            plan.fail(format!("{label} is a container, whose clones cannot be given `{}`", key.name()));
        }
        return hardware::sizing(spec).and(creation.identity.dns_settings());
    }
    if spec.agent == Some(AgentSetting::On) && !config.agent_enabled() {
        plan.warn(format!("nothing installs the agent in a clone, and the option is off in {label}"));
    }
    let mut settings =
        hardware::sizing(spec).optional("agent", spec.agent.map(|wish| u8::from(wish != AgentSetting::Off)));
    if !config.boot_order().contains(&disk.slot) {
        plan.warn(format!("{label} has no disk in its boot order, so the clone gets {} there", disk.slot));
        settings = settings.with("boot", format!("order={}", disk.slot));
    }
    if spec.cloud_init.is_empty() {
        return settings;
    }
    if !config.has_cloud_init_drive() {
        let slot = GuestConfig::slots(disk.bus()).filter(|_| disk.bus() != "virtio").chain(GuestConfig::slots("ide"));
        let storage = spec.storage.as_deref().or(disk.volume().map(|volume| volume.storage()));
        match { slot }.find(|slot| config.get(slot).is_none()).zip(storage) {
            Some((slot, storage)) => settings = settings.with(&slot, format!("{storage}:cloudinit")),
            None => plan.fail(format!("{label} has no cloud-init drive, and no room for one")),
        }
        plan.warn(format!(
            "{label} has no cloud-init drive; the clone gets one, of use only if cloud-init is installed"
        ));
    }
    let identity = creation.identity.clone();
    settings.and(if network.is_empty() { identity.or_dhcp() } else { identity }.settings())
}

/// The clone's own MAC address must stay, and is known only once it is made.
fn rewire(creation: &Creation<'_>, source: &GuestConfig, addresses: Vec<(&'static str, String)>) -> DeferredStep {
    let (client, spec) = (creation.client.clone(), creation.spec.clone());
    let bare = if creation.guest.planned.is_vm() { "virtio" } else { "name=eth0" };
    let settings =
        move |current: &str| Settings::default().with("net0", hardware::nic(current, &spec, addresses.clone()));
    let model = source.nics().first().and_then(|nic| nic.model.clone()).filter(|_| creation.guest.planned.is_vm());
    let about = settings(model.as_ref().map_or(bare, |model| model.raw())).about(creation, "Connect it to its network");
    DeferredStep::new(creation.client, &creation.guest, about, move |place, config| {
        Ok(settings(config.get("net0").map_or(bare, |nic| nic.raw())).apply(&client, place, config))
    })
}

pub fn grow(creation: &Creation<'_>, slot: &str, size: Size) -> DeferredStep {
    let (client, slot) = (creation.client.clone(), slot.to_owned());
    let step = move |place: &_| Grow { client: client.clone(), place: Clone::clone(place), slot: slot.clone(), size };
    DeferredStep::new(creation.client, &creation.guest, step(&creation.guest.planned).about(), move |place, _| {
        Ok(Some(step(place)))
    })
}
