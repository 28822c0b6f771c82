//! What the user asks for, and the plan that is shown in return.

mod preview;
mod request;

pub use self::preview::*;
pub use self::request::*;
