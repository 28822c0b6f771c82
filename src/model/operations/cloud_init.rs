//! Changing a VM's cloud-init settings.

use crate::model::{Group, Operation, Setting, TargetKind, Typed, fields};

pub const USER: Typed<Setting> = Typed::optional("user", "The user to log in as");
pub const SSH_KEYS: Typed<Setting> =
    Typed::optional("ssh-keys", "Public keys, or a file of them; they replace the present ones");
pub const IP: Typed<Setting> = Typed::optional("ip", "The first NIC's IPv4 address with its prefix, or dhcp");
pub const GATEWAY: Typed<Setting> = Typed::optional("gateway", "Its IPv4 gateway");
pub const IP6: Typed<Setting> = Typed::optional("ip6", "Its IPv6 address with its prefix, dhcp or auto");
pub const GATEWAY6: Typed<Setting> = Typed::optional("gateway6", "Its IPv6 gateway");
pub const DNS: Typed<Setting> = Typed::optional("dns", "Its name servers; an empty value uses the node's");
pub const DOMAIN: Typed<Setting> =
    Typed::optional("search-domain", "Its search domain; an empty value uses the node's");
pub const STORAGE: Typed<String> = Typed::optional("storage", "Where to add a cloud-init drive, if it has none");
pub const PASSWORD_ENV: Typed<String> = Typed::rare("password-env", "The variable that holds the user's new password");

pub const CLOUD_INIT: Operation = Operation::new("cloud-init", "Cloud-init", Group::Edit, TargetKind::Guest)
    .about("Change a VM's cloud-init user, keys and network; an empty value removes one")
    .fields(fields![USER, SSH_KEYS, IP, GATEWAY, IP6, GATEWAY6, DNS, DOMAIN, STORAGE, PASSWORD_ENV]);
