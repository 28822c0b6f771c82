use super::Lister;
use crate::libvirt::host::Host;
use crate::libvirt::xml::Network;
use crate::model::listing::{Cell, Column, Listing, Query, Row, Table};
use crate::model::{Group, Result, TargetKind, Tone};

pub const NETWORKS: Listing = Listing::new("networks", "Networks", Group::Node, &[TargetKind::Source])
    .about("Show a libvirt host's virtual networks")
    .columns(&[
        Column::new("name", "NAME"),
        Column::new("status", "STATUS"),
        Column::new("mode", "MODE"),
        Column::new("bridge", "BRIDGE"),
        Column::new("address", "ADDRESS"),
    ])
    .when_empty("It has no virtual networks.");

pub struct Networks;

impl Lister for Networks {
    async fn list(&self, host: &Host, _: Query<'_>) -> Result<Table> {
        let row = |Network { handle, is_active, mode, bridge, address }| {
            let (word, tone) = if is_active { ("active", Tone::Good) } else { ("inactive", Tone::Warning) };
            let status = Cell::State(word.into(), tone);
            Row::new(handle.name.clone(), [handle.name.into(), status, mode.into(), bridge.into(), address.into()])
        };
        Ok(host.client.networks().await?.into_iter().map(row).collect::<Vec<_>>().into())
    }
}
