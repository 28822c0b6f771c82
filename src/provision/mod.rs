//! What a new guest is made from on any system: a disk image, fetched and verified, and a cloud-init seed.

pub mod catalogue;
pub mod compressed;
pub mod fetch;
mod identity;
mod password_hash;
mod seed;
pub mod wizard_choices;

pub use identity::{Identity, SharedPassword};
pub use seed::SeedContents;
