use super::Verified;
use crate::model::{Result, StepAbout};
use crate::plan::Look;
use crate::proxmox::client::{Client, Place};
use crate::proxmox::inspect::Inspected;
use crate::proxmox::wire::GuestConfig;

/// Goes before a write that takes no digest: while the plan was shown, the guest may have been edited, or its VMID
/// have passed to another.
pub fn unchanged(client: &Client, seen: &Inspected) -> Verified {
    let subject = (seen.place.clone(), seen.config.clone());
    Verified::new(client, StepAbout::new("Check that it has not changed"), subject, is_unchanged)
}

async fn is_unchanged(client: Client, (place, shown): (Place, GuestConfig)) -> Result<Look> {
    let unchanged = client.config(&place).await? == shown;
    Ok(if unchanged { Look::done() } else { Look::not_done("its config has changed since this plan was made") })
}
