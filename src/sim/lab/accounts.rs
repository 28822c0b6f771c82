use crate::sim::cluster::Cluster;
use crate::sim::cluster::access::ROOT;
use crate::sim::refusal::Result;

pub const OPERATOR: &str = "ops@pve";
pub const SECOND_FACTOR_USER: &str = "secure@pve";
pub const ADMIN: &str = "ops@pve!deck";
pub const AUDITOR: &str = "ops@pve!auditor";
pub const NO_ACL: &str = "ops@pve!noacl";
pub const RESTRICTED: &str = "ops@pve!restricted";
pub const ROOT_TOKEN: &str = "root@pam!deck";

pub fn add(cluster: &mut Cluster) -> Result {
    let everything = [("/", "Administrator")];
    for user in [ROOT, OPERATOR, SECOND_FACTOR_USER] {
        cluster.add_user(user, &everything)?;
    }
    let codes = (0..10).map(|_| [0; 4].map(|_| format!("{:04x}", cluster.random.u16(..))).join("-")).collect();
    if let Some(user) = cluster.access.users.get_mut(SECOND_FACTOR_USER) {
        (user.second_factor, user.recovery_codes) = (true, codes);
    }
    cluster.add_token(ADMIN, &everything)?;
    cluster.add_token(ROOT_TOKEN, &everything)?;
    cluster.add_token(AUDITOR, &[("/", "PVEAuditor")])?;
    cluster.add_token(NO_ACL, &[])?;
    cluster.add_token(RESTRICTED, &[("/vms", "PVEVMAdmin"), ("/storage", "PVEDatastoreUser"), ("/sdn", "PVESDNUser")])
}
