//! Steps that more than one operation takes.

mod abort;
mod change_new;
mod later;
mod new_guest;
mod power;
mod set_config;
mod verified;

pub use abort::abort_task;
pub use change_new::ChangeNew;
pub use later::Later;
pub use new_guest::{MakeGuest, NewGuest};
pub use power::{Goal, PowerStep};
pub use set_config::SetConfig;
pub use verified::Verified;
