use super::create;
use super::prelude::*;
use crate::model::operations::clone::{CLONE, COUNT, FULL, GATEWAY, IP, LINKED, NAME, STORAGE};
use crate::model::{CloneKind, Operation, Part, Spec, SpecKey, SpecSource, fields, names};

const MOST_CLONES: usize = 500;

pub const ON_LIBVIRT: Operation = CLONE
    .about("Clone a stopped guest in full, or a template as overlays on its base images")
    .fields(fields![NAME, STORAGE, COUNT, IP, GATEWAY, FULL, LINKED]);

pub struct CloneGuest;

impl Op for CloneGuest {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        stopped(subject)
    }

    async fn choices(&self, host: &Host, _: &Request) -> Result<Vec<Choice>> {
        Ok(TargetPool::choices(&host.client.pools().await?, STORAGE.name))
    }

    async fn expand(&self, host: &Host, request: &Request) -> Result<Vec<Request>> {
        let count = match request.optional(&COUNT)? {
            None | Some(1) => return Ok(vec![request.clone()]),
            Some(count @ 2..=MOST_CLONES) => count,
            Some(_) => return Err(COUNT.fault(format_args!("it must be from 1 to {MOST_CLONES}"))),
        };
        if request.text(&IP).is_some_and(|ip| !ip.eq_ignore_ascii_case("dhcp")) {
            return Err(IP.fault("on libvirt, a fixed address can be given only for a single clone"));
        }
        let (inspected, all) = tokio::try_join!(host.inspect_target(request), host.client.all_stats(false))?;
        let stem = name(request, &inspected.domain().name);
        let free = names::numbered(&stem).filter(|name| all.iter().all(|row| row.domain.name != name.as_str()));
        let part = |name: String| request.clone().with(&COUNT, "").with(&NAME, &name).into_part(Part::new(name));
        Ok(free.take(count).map(part).collect())
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let inspected = host.inspect_target(request).await?;
        let clone = match (request.flag(&FULL), request.flag(&LINKED)) {
            (true, true) => return Err(Error::usage("give either --full or --linked")),
            (full, linked) => full.then_some(CloneKind::Full).or(linked.then_some(CloneKind::Linked)),
        };
        let source = Some(SpecSource::Template(inspected.key().to_string()));
        let storage = request.text(&STORAGE).map(Into::into);
        let mut spec = Spec { source, clone, start: Some(false), storage, ..Spec::default() };
        spec.set(SpecKey::Name, &name(request, &inspected.domain().name)).map_err(|why| NAME.fault(why))?;
        for (field, keys) in
            [(&IP.info, [SpecKey::Ip, SpecKey::Ip6]), (&GATEWAY.info, [SpecKey::Gateway, SpecKey::Gateway6])]
        {
            let text = request.text(field).unwrap_or_default();
            spec.set(keys[usize::from(text.contains(':'))], text).map_err(|why| field.fault(why))?;
        }
        let plan = Plan::new(request, format!("Clone {} to {}", inspected.guest.label(), spec.name));
        create::add_steps(host, &spec, plan).await
    }
}

/// A domain's name may hold what a host name may not.
fn name(request: &Request, source: &Text) -> String {
    let plain = source.raw().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    request.text(&NAME).map_or_else(|| format!("{}-clone", plain.trim_matches(['-', '.'])), String::from)
}
