//! A terminal operations console for Proxmox VE.

#[doc(hidden)]
pub mod sim;
