//! End-to-end tests: the real binary against the simulator, in pipes and on a pseudo-terminal.

mod commands;
mod console;
mod faults;
mod guards;
mod libvirt;
mod project;
mod support;
