//! The checks with which plans begin.

pub mod guest;
pub mod node;
pub mod spec_differences;
pub mod template;
