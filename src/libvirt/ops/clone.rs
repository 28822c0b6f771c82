use std::sync::Arc;

use async_trait::async_trait;

use super::{Op, create, stopped};
use crate::libvirt::host::Host;
use crate::libvirt::steps::Shelf;
use crate::model::{
    Choice, CloneKind, Error, Field, FieldKind, Group, Operation, Part, Presence, Request, Result, Spec, SpecKey,
    SpecSource, Subject, Takes, Text, names,
};
use crate::plan::Plan;

const NAME: Field =
    Field::new("name", FieldKind::Text, Presence::Optional, "The clone's name [default: the source's, with -clone]");
const STORAGE: Field =
    Field::new("storage", FieldKind::Text, Presence::Optional, "The pool for its disks [default: the source's]");
const COUNT: Field = Field::new("count", FieldKind::Number, Presence::Optional, "How many; their names count up");
const IP: Field = Field::new("ip", FieldKind::Text, Presence::Optional, "Its address, as 10.0.0.5/24, or dhcp");
const GATEWAY: Field = Field::new("gateway", FieldKind::Text, Presence::Optional, "Its gateway");
const FULL: Field =
    Field::new("full", FieldKind::Flag, Presence::Optional, "Copy the disks, even where they could be shared");
const LINKED: Field = Field::new("linked", FieldKind::Flag, Presence::Rare, "Refuse, rather than make a full clone");

const CLONE: Operation = Operation {
    id: "clone",
    title: "Clone",
    about: "Clone a stopped guest in full, or a template as overlays on its base images",
    group: Group::Templates,
    takes: Takes::OneGuest,
    fields: &[NAME, STORAGE, COUNT, IP, GATEWAY, FULL, LINKED],
    urgent: false,
};

const MOST_CLONES: usize = 500;

pub struct CloneGuest;

#[async_trait]
impl Op for CloneGuest {
    fn info(&self) -> &'static Operation {
        &CLONE
    }

    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        stopped(subject)
    }

    async fn choices(&self, host: &Host, _: &Request) -> Result<Vec<Choice>> {
        Ok(Shelf::choices(&host.client.pools().await?, STORAGE.name))
    }

    async fn expand(&self, host: &Host, request: &Request) -> Result<Vec<Request>> {
        let count = match request.optional(&COUNT)? {
            None | Some(1) => return Ok(vec![request.clone()]),
            Some(count @ 2..=MOST_CLONES) => count,
            Some(_) => return Err(COUNT.fault(format_args!("it is from 1 to {MOST_CLONES}"))),
        };
        if request.text(&IP).is_some_and(|ip| !ip.eq_ignore_ascii_case("dhcp")) {
            return Err(IP.fault("on libvirt, a fixed address goes with one clone at a time"));
        }
        let (seen, all) = tokio::try_join!(host.inspect_target(request), host.client.all_stats(false))?;
        let stem = name(request, &seen.domain().name);
        let free = names::numbered(&stem).filter(|name| all.iter().all(|row| row.domain.name != name.as_str()));
        let part = |name: String| {
            request.clone().with(&COUNT, "").with(&NAME, &name).into_part(Part { label: name, in_turn: false })
        };
        Ok(free.take(count).map(part).collect())
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let seen = host.inspect_target(request).await?;
        let clone = match (request.flag(&FULL), request.flag(&LINKED)) {
            (true, true) => return Err(Error::usage("give either --full or --linked")),
            (full, linked) => full.then_some(CloneKind::Full).or(linked.then_some(CloneKind::Linked)),
        };
        let source = Some(SpecSource::Template(seen.guest.id.key.to_string()));
        let mut spec = Spec {
            source,
            clone,
            start: Some(false),
            storage: request.text(&STORAGE).map(Into::into),
            ..Spec::default()
        };
        spec.set(SpecKey::Name, &name(request, &seen.domain().name)).map_err(|why| NAME.fault(why))?;
        for (field, keys) in [(&IP, [SpecKey::Ip, SpecKey::Ip6]), (&GATEWAY, [SpecKey::Gateway, SpecKey::Gateway6])] {
            let text = request.text(field).unwrap_or_default();
            spec.set(keys[usize::from(text.contains(':'))], text).map_err(|why| field.fault(why))?;
        }
        let plan = Plan::new(request, format!("Clone {} to {}", seen.guest.label(), spec.name));
        create::lay_out(host, &spec, plan).await
    }
}

/// A domain's name may hold what a host name may not.
fn name(request: &Request, source: &Text) -> String {
    let plain = source.raw().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    request.text(&NAME).map_or_else(|| format!("{}-clone", plain.trim_matches(['-', '.'])), String::from)
}
