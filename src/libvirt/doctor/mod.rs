//! The doctor's rules, the facts that they are given, and the causes that `why` looks for.

pub mod facts;
pub mod rules;
pub mod why;
