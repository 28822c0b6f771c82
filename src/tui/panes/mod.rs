//! The screens, and the lists that they are made of.

mod address_scan;
mod columns;
mod guests;
mod list;
mod list_draw;
mod nodes;
mod order;
mod screen;
mod screens;
mod storage;
mod table;
mod tasks;

pub use guests::status as guest_status;
pub use screen::Screen;
pub use screens::Screens;
pub use tasks::{duration as task_duration, state as task_state};
