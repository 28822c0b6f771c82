//! The steps that several operations share.

mod call;
mod delete;
mod new_volume;
pub mod power;
mod redefine;
mod upload;

pub use call::{Call, Live};
pub use delete::DeleteVolume;
pub use new_volume::{MakeVolume, NewVolume, Recipe, Shelf};
pub use redefine::Redefine;
pub use upload::{Payload, Upload, import};
