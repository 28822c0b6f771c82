//! What the doctor and `why` report.

mod finding;
mod why;

pub use self::finding::*;
pub use self::why::*;
