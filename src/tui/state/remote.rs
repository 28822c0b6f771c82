//! Which ways into a guest or a node can be used now.

use super::World;
use crate::model::{AccessMethod, Availability, Target};
use crate::tui::command::Command;

pub const CONSOLE: Command = Command::Remote(AccessMethod::Console);

pub fn availabilities(targets: &[Target], world: &World) -> Vec<Availability> {
    let [target] = targets else { return Vec::new() };
    world
        .cluster(target.source())
        .zip(world.find(target))
        .map(|(cluster, row)| (cluster.access_methods)(row))
        .unwrap_or_default()
}

/// Why this way cannot be taken into what is selected.
pub fn unavailable(method: AccessMethod, targets: &[Target], world: &World) -> Option<String> {
    let availability = availabilities(targets, world).into_iter().find(|availability| availability.method == method);
    availability.map_or(Some("not for what is selected".into()), |availability| availability.unavailable)
}

/// Whether its console is worth a hint.
pub fn has_console(target: &Target, world: &World) -> bool {
    let is_off = matches!(world.find(target), Some(crate::model::Subject::Guest(guest)) if !guest.status.is_up());
    !is_off && unavailable(AccessMethod::Console, std::slice::from_ref(target), world).is_none()
}
