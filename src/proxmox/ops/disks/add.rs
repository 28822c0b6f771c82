use super::{format_on, plug, refuse_template};
use crate::model::operations::disk::{SIZE, STORAGE};
use crate::proxmox::ops::prelude::*;

pub struct Add;

impl Op for Add {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        super::applies_but_to_templates(subject, access)
    }

    fn prefill(&self, _: &GuestConfig, is_vm: bool) -> Prefill {
        super::path_for_containers(is_vm)
    }

    async fn choices(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Vec<Choice>> {
        super::choices(cluster, request, &[]).await
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (storage, size): (String, Size) = (request.required(&STORAGE)?, request.required(&SIZE)?);
        if size < Size::mib(1) {
            return Err(SIZE.fault("it must be at least 1M"));
        }
        let (mut plan, edit) = editing::begin(cluster, request, "Add a disk to").await?;
        let Some(mut edit) = edit else { return Ok(plan) };
        refuse_template(&edit, &mut plan);
        let content = target::disk_content(edit.inspected.place.kind);
        target::check(edit.site(cluster), &storage, content, Sizes::default(), Some(size), &mut plan).await;
        let gib = size.0.div_ceil(1 << 20) as f64 / 1024.0;
        let format = format_on(&edit, &storage).map(|format| format!(",format={format}")).unwrap_or_default();
        if let Some(slot) = plug(&mut edit, request, &format!("{storage}:{gib}{format}"), &mut plan)? {
            edit.finish(cluster, Some(format!("Make {slot}, of {} on {}", size.exact(), escaped(&storage))), &mut plan);
        }
        Ok(plan)
    }
}
