//! A domain on an overlay of a base image, or on a blank disk with an installer.

use super::hardware::{self, agent_channel, cdrom, disk};
use super::{Agent, Job, Shape};
use crate::libvirt::steps::images::{Image, check_size};
use crate::libvirt::steps::{MakeVolume, Recipe, Shelf, import};
use crate::libvirt::xml::domain_edits::scsi_controller;
use crate::libvirt::xml::{Element, HostPath, Listed, Volume};
use crate::model::{AgentWish, Os, Size, Text, escaped, without_secrets};
use crate::plan::Plan;
use crate::provision::catalogue::{published_sum, unknown_image};

/// Windows has no driver for VirtIO until one is installed.
fn system_disk(job: &Job<'_>) -> (&'static str, &'static str) {
    if job.spec.os == Some(Os::Windows) { ("sda", "sata") } else { ("vda", "virtio") }
}

pub async fn plan(job: &Job<'_>, source: &str, plan: &mut Plan) -> Option<Shape> {
    let (spec, shelf, (target, bus)) = (&job.spec, job.shelf(None, plan)?, system_disk(job));
    let volume = job.disk(&shelf, target);
    if !job.is_defined {
        let found = base(job, &shelf, source, plan).await;
        let (base, format, size) =
            found.map_err(|why| plan.fail(format!("{}: {why}", escaped(without_secrets(source))))).ok()?;
        plan.step(MakeVolume::new(
            job.host,
            &volume,
            Recipe::Overlay { base, format, asked: job.asked.disk, usual: spec.disk.max(size) },
        ));
    }
    let is_linux = spec.os != Some(Os::Windows);
    // An unknown image may be an ordinary disk without cloud-init.
    let runs_cloud_init = is_linux && (job.listed_image.is_some() || !spec.cloud_init.is_empty());
    let ships_agent =
        job.listed_image.is_some_and(|image| image.has_agent) || spec.agent == Some(AgentWish::Preinstalled);
    let agent = match spec.agent {
        Some(AgentWish::Off) => Agent::None,
        Some(_) => Agent::Demanded,
        None if ships_agent || runs_cloud_init => Agent::Expected,
        None => Agent::None,
    };
    let installs_agent = agent != Agent::None && !ships_agent && is_linux;
    if installs_agent {
        plan.say("The agent is installed at the first boot, from the guest's own package mirrors.");
    }
    if runs_cloud_init && !job.identity.lets_anyone_in() && !spec.is_template() {
        plan.warn("it gets no SSH key and no password, so nobody can log in to it");
    } else if !is_linux && !spec.cloud_init.is_empty() {
        plan.fail("a cloud-init seed is for Linux");
    }
    let mut devices = vec![disk(&volume.path, target, bus)];
    if is_linux {
        // The kernels of some cloud images have no driver for SATA.
        devices.extend([scsi_controller(), cdrom(&job.seed(&shelf, installs_agent, plan), "sda", "scsi")]);
    }
    devices.extend((agent != Agent::None).then(agent_channel));
    Some(Shape { xml: hardware::domain(job, devices, plan), agent, boot_disk: Some(target.into()) })
}

/// Its path, its format and its virtual size, with the steps that put it there if it is not there yet.
async fn base(
    job: &Job<'_>,
    shelf: &Shelf,
    source: &str,
    plan: &mut Plan,
) -> Result<(HostPath, Option<Text>, Option<Size>), String> {
    let mut checksum = job.spec.checksum.clone();
    if let Some(image) = job.listed_image.filter(|_| checksum.is_none()) {
        checksum = Some(published_sum(image, plan).await.ok_or("it is not downloaded without a checksum to verify")?);
    }
    let source = job.listed_image.map_or(source, |image| image.url.as_str());
    if !source.contains(['/', ':']) && !std::path::Path::new(source).exists() {
        return Err(unknown_image(source, &job.host.catalogue));
    }
    let mut outside = match Image::find(job.survey, source, checksum)? {
        Image::Stored(volume) => return stored(job, shelf, volume, plan),
        Image::Outside(outside) => outside,
    };
    let ending = format!("-{}{}", outside.fingerprint().await?, HostPath::BASE);
    if let Some(volume) = job.survey.volumes.values().find(|it| it.path.raw().ends_with(&ending) && it.is_read_only) {
        plan.say(format!("The image is already on the host, as {}.", volume.id()));
        return stored(job, shelf, volume, plan);
    }
    let name = outside.file_name();
    let stem = name.split(".qcow2").next().and_then(|it| it.split(".img").next()).unwrap_or_default();
    let (base, image) =
        (shelf.unmarked(if stem.is_empty() { "image" } else { stem }, &ending), outside.examine().await?);
    image.check(shelf, job.asked.disk, plan)?;
    let size = image.virtual_size;
    import(job.host, (shelf, image), &base, |from| Recipe::SharedBase { from }, plan);
    Ok((base.path, Some("qcow2".into()), size))
}

fn stored(
    job: &Job<'_>,
    shelf: &Shelf,
    volume: &Volume,
    plan: &mut Plan,
) -> Result<(HostPath, Option<Text>, Option<Size>), String> {
    if let Some(why) = job.survey.why_no_overlay_on(&volume.path) {
        return Err(why);
    } else if volume.listing == Listed::Unread {
        plan.not_checked(format!("the format and size of {}, until the overlay is made", volume.id()));
        return Ok((volume.path.clone(), None, None));
    }
    check_size(job.asked.disk, volume.capacity)?;
    plan.pass(format!("a {} image of {}", volume.driver_format(), volume.capacity));
    if !volume.is_read_only {
        plan.warn(format!("{} can be written, and must never change once an overlay depends on it", volume.id()));
    }
    shelf.check_room(Size(0), job.spec.disk.unwrap_or_default().max(volume.capacity), plan);
    Ok((volume.path.clone(), Some(volume.driver_format()), Some(volume.capacity)))
}

pub fn installer(job: &Job<'_>, iso: &str, plan: &mut Plan) -> Option<Shape> {
    let (shelf, (target, bus), size) = (job.shelf(None, plan)?, system_disk(job), job.spec.disk.unwrap_or_default());
    let Some(iso) = job.survey.volume(iso) else {
        plan.fail(format!("there is no volume '{}'; write it as POOL:NAME", escaped(iso)));
        return None;
    };
    let volume = job.disk(&shelf, target);
    shelf.check_room(Size(0), size, plan);
    if !job.is_defined {
        plan.step(MakeVolume::new(job.host, &volume, Recipe::Blank(size)));
    }
    plan.say("Its display is on VNC, on the host's loopback address: open it with virt-viewer.");
    let display = Element::new("graphics").with("type", "vnc").with("autoport", "yes").with("listen", "127.0.0.1");
    let cd_bus = if job.survey.machine.capabilities.architecture == "x86_64" { "sata" } else { "scsi" };
    let mut devices = vec![disk(&volume.path, target, bus), cdrom(&iso.path, "sdb", cd_bus), display];
    devices.extend((job.spec.agent != Some(AgentWish::Off)).then(agent_channel));
    Some(Shape { xml: hardware::domain(job, devices, plan), agent: Agent::None, boot_disk: None })
}
