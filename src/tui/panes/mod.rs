//! The screens, and the lists that they are made of.

mod address_scan;
mod guests;
mod inventory_table;
mod nodes;
mod screen;
mod screens;
mod storage;
mod tasks;

pub use guests::status as guest_status;
pub use screen::Screen;
pub use screens::Screens;
pub use tasks::{duration as task_duration, state as task_state};
