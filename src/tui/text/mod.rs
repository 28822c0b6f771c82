//! The words and colours for findings, scans and states, which several views draw.

pub mod findings;
pub mod scan;
pub mod states;
