//! The reads that decide where a new guest goes.

use super::{Client, Path};
use crate::model::{GuestKind, Interface, Result, Text};
use crate::proxmox::wire::{CpuFlagsAnswer, InterfaceRow, NameRow, PoolRow, StorageContent};

impl Client {
    /// The bridges and SDN vnets on a node that this login may see.
    pub async fn bridges(&self, node: &Text) -> Result<Vec<Interface>> {
        let rows = self.list(Path::node(node).then("network").param("type", "any_bridge")).await?;
        let mut bridges: Vec<_> = rows.into_iter().filter_map(InterfaceRow::into_interface).collect();
        bridges
            .retain(|row| row.kind.as_ref().is_none_or(|kind| matches!(kind.raw(), "bridge" | "OVSBridge" | "vnet")));
        bridges.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(bridges)
    }

    pub async fn bridge_names(&self, node: &Text) -> Result<Vec<Text>> {
        Ok(self.bridges(node).await?.into_iter().map(|bridge| bridge.name).collect())
    }

    /// The pools that this login may see, each with its comment.
    pub async fn pools(&self) -> Result<Vec<(Text, Text)>> {
        let rows: Vec<PoolRow> = self.list(Path::new("pools")).await?;
        let named = |row: PoolRow| Some((row.poolid.filled()?, row.comment.raw().trim().into()));
        let mut pools: Vec<_> = rows.into_iter().filter_map(named).collect();
        pools.sort();
        Ok(pools)
    }

    /// The names of a node's guests, as their configs have them now.
    pub async fn names(&self, node: &Text, kind: GuestKind) -> Result<Vec<(u32, Text)>> {
        let rows = self.list(Path::node(node).then(if kind == GuestKind::Vm { "qemu" } else { "lxc" })).await?;
        Ok(rows.into_iter().filter_map(|row: NameRow| row.vmid.count().zip(row.name.filled())).collect())
    }

    /// The kinds of content that a storage accepts.
    pub async fn storage_content(&self, storage: &Text) -> Result<Vec<Text>> {
        Ok(self.get::<StorageContent>(Path::new("storage").name(storage.raw())).await?.content.items())
    }

    pub async fn cpu_flags(&self, node: &Text) -> Result<Option<Text>> {
        Ok(self.get::<CpuFlagsAnswer>(Path::node(node).then("status")).await?.cpuinfo.0.flags.filled())
    }
}
