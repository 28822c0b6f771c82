use crate::model::{Guest, Text, escaped, listed, nearest};
use crate::proxmox::cluster::Survey;

/// The guest that a spec's `template:` means for a new guest on `node`. Among guests of one name, templates go
/// first, and then the one on that node. Without a node, any of several templates will do.
pub fn pick_template<'a>(survey: &'a Survey, wanted: &str, node: Option<&Text>) -> Result<&'a Guest, String> {
    let guests = &survey.resources.guests;
    if let Some(guest) = wanted.parse().ok().and_then(|vmid| survey.resources.guest(vmid)) {
        return Ok(guest);
    }
    let is_named = |guest: &&Guest| guest.name.as_ref().is_some_and(|name| name.raw().eq_ignore_ascii_case(wanted));
    let rank = |guest: &Guest| (guest.is_template(), guest.is_template() && Some(&guest.node) == node);
    let best = guests.iter().filter(is_named).map(rank).max();
    match guests.iter().filter(is_named).filter(|guest| Some(rank(guest)) == best).collect::<Vec<_>>()[..] {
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
