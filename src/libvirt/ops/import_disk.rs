use super::create::hardware::disk;
use super::prelude::*;
use crate::libvirt::steps::images::{Image, check_size};
use crate::libvirt::steps::{Live, import};
use crate::libvirt::xml::domain_edits::{add_device, boot_first};
use crate::model::operations::import_disk::{BOOT, CHECKSUM, IMPORT_DISK, SIZE, SOURCE, STORAGE};
use crate::model::{Operation, fields, without_secrets};

pub const ON_LIBVIRT: Operation = IMPORT_DISK.fields(fields![SOURCE, STORAGE, SIZE, BOOT, CHECKSUM]);

pub struct ImportDisk;

impl Op for ImportDisk {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        no_template(subject)
    }

    async fn choices(&self, host: &Host, _: &Request) -> Result<Vec<Choice>> {
        let survey = Survey::take(host).await?;
        Ok([survey.image_choices(SOURCE.name), TargetPool::choices(&survey.pools, STORAGE.name)].concat())
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (source, pool): (String, String) = (request.required(&SOURCE)?, request.required(&STORAGE)?);
        let (size, checksum) = (request.optional(&SIZE)?, request.optional(&CHECKSUM)?);
        let (mut plan, inspected, mut survey) = begin_with_survey(host, request, "Import a disk into").await?;
        survey.include(&host.client, &source).await;
        let Some(target_pool) = TargetPool::named(&survey, &pool, &Mark::random(), &mut plan) else { return Ok(plan) };
        inspected.require_changeable(host, &mut plan).await?;
        let bus = inspected.next.disks().next().map_or("virtio".into(), |first| first.bus.clone());
        let Some(target) = inspected.next.free_target(bus.raw()).filter(|_| !inspected.guest.is_template()) else {
            plan.fail("it is a template, or has no free slot");
            return Ok(plan);
        };
        let new = target_pool.marked(&format!("{}-{target}", inspected.domain().name.raw()), ".qcow2");
        let laid_out = async {
            match Image::find(&survey, &source, checksum)? {
                Image::Stored(volume) => {
                    check_size(size, volume.capacity)?;
                    if let Some(why) = survey.why_not_copy(&volume.path, None) {
                        return Err(why);
                    }
                    target_pool.check_room(volume.allocation, size.unwrap_or(volume.capacity), &mut plan);
                    let from = Original::stored(volume, None, &mut plan);
                    plan.step(MakeVolume::new(host, &new, Recipe::Copy { from, size }));
                }
                Image::Outside(outside) => {
                    let image = outside.examine().await?;
                    image.check(&target_pool, size, &mut plan)?;
                    import(host, (&target_pool, image), &new, |from| Recipe::Copy { from, size }, &mut plan);
                }
            }
            Ok::<(), String>(())
        };
        if let Err(why) = laid_out.await {
            plan.fail(format!("{}: {why}", escaped(without_secrets(&source))));
        }
        let boots = request.flag(&BOOT) || inspected.next.disks().next().is_none();
        let (device, wanted) = (disk(&new.path, &target, bus.raw()), Medium::File(new.path));
        let title = format!("Attach it as {target}{}", if boots { ", first in the boot order" } else { "" });
        let live_device = device.clone().into();
        let edit = move |it: &Definition| {
            let xml = add_device(it.xml.raw(), device.clone())?;
            if boots { boot_first(&xml, &target, &it.boot_order) } else { Ok(xml) }
        };
        plan.step(Redefine::new(host, &inspected, title, edit, move |it| it.disks().any(|disk| disk.medium == wanted)));
        if inspected.is_up() {
            let title = "Plug it into the running guest".into();
            plan.step(Live::new(host, title, writes::ATTACH_DEVICE, inspected.domain(), live_device));
        }
        Ok(plan)
    }
}
