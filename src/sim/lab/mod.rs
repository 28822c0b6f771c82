//! The default cluster, `lab`.

pub mod accounts;
mod guests;
mod history;
pub mod ids;

pub use self::history::add_archive;
use super::cluster::Cluster;
use super::cluster::storage::Storage;
use super::options::LAB_GUESTS;
use super::refusal::Result;
use super::tls::Certificate;
use super::{GIB, Inner, MIB, Options, StorageKind, VolumeSpec};

pub const CLOUD_IMAGE_SIZE: u64 = 2252 * MIB;

pub fn build(options: &Options, ca: Certificate) -> Result<Cluster> {
    let mut cluster = Cluster::new(options, ca);
    accounts::add(&mut cluster)?;
    for storage in [
        Storage::new("local", StorageKind::Dir, "iso,vztmpl,import,backup,snippets", 94 * GIB),
        Storage::new("local-lvm", StorageKind::LvmThin, "images,rootdir", 800 * GIB),
        Storage::new("local-zfs", StorageKind::Zfs, "images,rootdir", 1800 * GIB),
        Storage::new("nas", StorageKind::Nfs, "images,rootdir,iso,import,backup", 7400 * GIB),
        Storage::new("linstor", StorageKind::Linstor, "images,rootdir", 1900 * GIB),
    ] {
        cluster.define_storage(storage);
    }
    guests::add_named(&mut cluster, options.guests)?;
    history::add(&mut cluster)?;
    guests::add_generated(&mut cluster, options.guests.saturating_sub(LAB_GUESTS))?;
    (0..cluster.nodes.len()).try_for_each(|node| stock(&mut cluster, node))?;
    cluster.sample_guests();
    options.faults.iter().try_for_each(|fault| cluster.start_with(fault.clone()))?;
    Ok(cluster)
}

/// Puts the files that every node has on its `local`.
fn stock(cluster: &mut Cluster, node: usize) -> Result {
    let cloud = |volid| VolumeSpec { format: "qcow2".into(), ..VolumeSpec::new(volid, 33_882_112) };
    for spec in [
        cloud(ids::CLOUD_IMAGE).virtual_size(CLOUD_IMAGE_SIZE),
        cloud(ids::CLOUD_IMAGE_AS_ISO).virtual_size(CLOUD_IMAGE_SIZE),
        VolumeSpec::new(ids::INSTALLER_ISO, 783 * MIB),
        VolumeSpec::new(ids::CONTAINER_TEMPLATE, 124 * MIB),
        VolumeSpec { system: Some(Inner::default()), ..VolumeSpec::new(ids::AGENT_SNIPPET, 118) },
    ] {
        cluster.add_volume(spec.on(cluster.name(node)))?;
    }
    cluster.place_mut("local", node)?.other = (14 + 3 * (node as i64 % 4)) << 30;
    Ok(())
}
