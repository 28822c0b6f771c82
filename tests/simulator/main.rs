//! The simulator, held to recordings of a real server and to what Proxmox's source says.

mod access;
mod api;
mod faults;
mod guests;
mod lab;
mod replay;
mod versions;
