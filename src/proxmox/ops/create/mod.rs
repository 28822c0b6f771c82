//! Creates a guest from a spec.

mod defaults;
mod offerings;
mod template_choice;

pub use self::offerings::offerings;
