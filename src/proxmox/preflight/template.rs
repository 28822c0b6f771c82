use crate::model::{Guest, Text, escaped, listed, nearest};
use crate::proxmox::client::Client;
use crate::proxmox::cluster::Survey;
use crate::proxmox::cluster::template_copies::{copy_for, without_copies};

/// The guest that a spec's `template:` means for a new guest on `node`: that node's current copy, if it has one.
pub async fn pick_template<'a>(
    client: &Client,
    survey: &'a Survey,
    wanted: &str,
    (node, storage): (Option<&Text>, Option<&str>),
) -> Result<&'a Guest, String> {
    let named = match wanted.parse().ok().and_then(|vmid| survey.resources.guest(vmid)) {
        Some(guest) => guest,
        None => by_name(client, survey, wanted, node).await?,
    };
    let Some(node) = node else { return Ok(named) };
    Ok(copy_for(client, &survey.resources, named, (node, storage)).await.unwrap_or(named))
}

/// Among guests of one name, templates go first, and then the one on that node. Without a node, any template will do.
async fn by_name<'a>(
    client: &Client,
    survey: &'a Survey,
    wanted: &str,
    node: Option<&Text>,
) -> Result<&'a Guest, String> {
    let guests = &survey.resources.guests;
    let is_named = |guest: &&Guest| guest.name.as_ref().is_some_and(|name| name.raw().eq_ignore_ascii_case(wanted));
    let named = without_copies(client, &survey.resources, guests.iter().filter(is_named).collect()).await;
    let rank = |guest: &Guest| (guest.is_template(), guest.is_template() && Some(&guest.node) == node);
    let best = named.iter().copied().map(rank).max();
    match named.into_iter().filter(|guest| Some(rank(guest)) == best).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [first, ..] if node.is_none() && first.is_template() => Ok(first),
        [] => {
            let names = guests.iter().filter(|guest| guest.is_template()).filter_map(|guest| guest.name.as_ref());
            let similar = nearest(wanted, names.map(Text::raw));
            let similar = similar.map(|name| format!("; did you mean {}?", escaped(name))).unwrap_or_default();
            Err(format!("there is no template '{}' that this login may see{similar}", escaped(wanted)))
        }
        ref several => {
            let places = listed(several.iter().map(|guest| format!("{} on {}", guest.id.key, guest.node)));
            Err(format!("'{}' could be any of {places}; name one by its VMID", escaped(wanted)))
        }
    }
}
