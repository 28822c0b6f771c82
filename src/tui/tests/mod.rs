//! The console without a terminal or a network: events in, effects and frames out, on a fixed clock.

mod acting;
mod appearance;
mod batches;
mod browsing;
mod dialogs;
mod doctor;
mod explaining;
mod findings;
mod fixture;
mod harness;
mod listings;
mod random;
mod reference;
mod screens;
mod wizard;
