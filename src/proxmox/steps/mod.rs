//! Steps that more than one operation takes.

mod abort;
mod later;
mod change_new;
mod new_guest;
mod power;
mod set_config;
mod verified;

pub use abort::abort_task;
pub use later::Later;
pub use change_new::ChangeNew;
pub use new_guest::{MakeGuest, NewGuest};
pub use power::{Goal, PowerStep};
pub use set_config::SetConfig;
pub use verified::Verified;
