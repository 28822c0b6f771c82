//! What a new guest is made from on any system: a disk image, fetched and verified, and a cloud-init seed.

pub mod catalogue;
pub mod fetch;
mod identity;
pub mod offers;
pub mod packed;
mod password_hash;
mod seed;

pub use identity::{Identity, SharedPassword};
pub use seed::SeedContents;
