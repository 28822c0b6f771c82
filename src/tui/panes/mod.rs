//! The screens, and the lists that they are made of.

mod address_scan;
mod guests;
mod inventory_table;
mod nodes;
mod screens;
mod storage;
mod tasks;

pub use screens::Screens;
