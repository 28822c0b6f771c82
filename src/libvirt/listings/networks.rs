use super::Lister;
use crate::libvirt::host::Host;
use crate::libvirt::xml::Network;
use crate::model::listing::{Cell, Column, Listing, Query, Row, Table};
use crate::model::{Group, Result, TargetKind, Tone};

const NETWORKS: Listing = Listing {
    id: "networks",
    title: "Networks",
    about: "Show a libvirt host's virtual networks",
    group: Group::Node,
    of: &[TargetKind::Source],
    fields: &[],
    columns: &[
        Column::new("name", "NAME"),
        Column::new("status", "STATUS"),
        Column::new("mode", "MODE"),
        Column::new("bridge", "BRIDGE"),
        Column::new("address", "ADDRESS"),
    ],
    empty: "It has no virtual networks.",
};

pub struct Networks;

impl Lister for Networks {
    fn info(&self) -> &'static Listing {
        &NETWORKS
    }

    async fn list(&self, host: &Host, _: Query<'_>) -> Result<Table> {
        let row = |Network { handle, is_active, mode, bridge, address }| {
            let (word, tone) = if is_active { ("active", Tone::Good) } else { ("inactive", Tone::Warning) };
            let status = Cell::State(word.into(), tone);
            Row::new(handle.name.clone(), [handle.name.into(), status, mode.into(), bridge.into(), address.into()])
        };
        Ok(host.client.networks().await?.into_iter().map(row).collect::<Vec<_>>().into())
    }
}
