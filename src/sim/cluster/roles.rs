//! Privileges and built-in roles, as each version has them.

use std::collections::BTreeSet;

use crate::sim::Version;
use crate::sim::refusal::Result;

pub type Privileges = BTreeSet<&'static str>;

const COMMON: &str = "Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit \
    Group.Allocate Mapping.Audit Mapping.Modify Mapping.Use Permissions.Modify Pool.Allocate Pool.Audit \
    Realm.Allocate Realm.AllocateUser SDN.Allocate SDN.Audit SDN.Use Sys.AccessNetwork Sys.Audit Sys.Console \
    Sys.Incoming Sys.Modify Sys.PowerMgmt Sys.Syslog User.Modify VM.Allocate VM.Audit VM.Backup VM.Clone \
    VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType VM.Config.Memory \
    VM.Config.Network VM.Config.Options VM.Console VM.Migrate VM.PowerMgmt VM.Snapshot VM.Snapshot.Rollback";
const SINCE_9: &str = "VM.GuestAgent.Audit VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt \
    VM.GuestAgent.FileWrite VM.GuestAgent.Unrestricted VM.Replicate";

pub fn all(version: Version) -> Privileges {
    let own = if version == Version::V9 { SINCE_9 } else { "VM.Monitor" };
    COMMON.split(' ').chain(own.split(' ')).collect()
}

/// Reads a list of roles and privileges.
pub fn expand(version: Version, names: &str) -> Result<Privileges> {
    let mut granted = Privileges::new();
    for name in names.split([',', ' ']).filter(|name| !name.is_empty() && *name != "NoAccess") {
        let grants = |privilege: &&str| match name {
            "Administrator" => true,
            "PVEAuditor" => privilege.ends_with(".Audit"),
            "PVEVMAdmin" => privilege.starts_with("VM."),
            "PVEDatastoreAdmin" => privilege.starts_with("Datastore."),
            "PVEDatastoreUser" => ["Datastore.Audit", "Datastore.AllocateSpace"].contains(privilege),
            "PVESDNUser" => ["SDN.Audit", "SDN.Use"].contains(privilege),
            "PVEPoolUser" => *privilege == "Pool.Audit",
            _ => *privilege == name,
        };
        let found: Privileges = all(version).into_iter().filter(grants).collect();
        if found.is_empty() {
            refuse!("version {version} has no role or privilege '{name}'");
        }
        granted.extend(found);
    }
    Ok(granted)
}
