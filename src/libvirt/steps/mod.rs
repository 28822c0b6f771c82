//! The steps that several operations share.

mod call;
mod delete;
pub mod images;
mod make_volume;
mod new_volume;
pub mod power;
mod prelude;
mod redefine;
mod refresh;
mod search;
mod undefine;
mod upload;

pub use call::{Call, Live};
pub use delete::{DeleteVolume, VolumeToDelete, delete_when_idle};
pub use make_volume::{MakeVolume, Original, Recipe};
pub use new_volume::{NewVolume, TargetPool};
pub use redefine::Redefine;
pub use refresh::Refresh;
pub use search::Search;
pub use undefine::{KeptState, Undefine};
pub use upload::{Payload, Upload, import};
