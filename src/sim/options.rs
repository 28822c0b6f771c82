use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::Fault;

/// How many guests the lab has, before any are generated.
pub const LAB_GUESTS: usize = 40;

/// The Proxmox VE release to simulate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
pub enum Version {
    #[strum(to_string = "8.4")]
    V8_4,
    #[default]
    #[strum(to_string = "9")]
    V9,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "8" | "8.4" => Ok(Self::V8_4),
            "9" => Ok(Self::V9),
            _ => Err(format!("cannot simulate version '{text}': choose 8.4 or 9")),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub version: Version,
    /// Decides figures, MAC addresses and secrets.
    pub seed: u64,
    /// Guests in total, at most 100,000. Fewer than the default drops the last ones; more adds guests and nodes.
    pub guests: usize,
    /// Nodes, unless the guests need more. One makes a standalone node.
    pub nodes: usize,
    /// How much faster than real time tasks, boots, samples, holds and timeouts run.
    /// Timestamps and the age of tickets follow the wall clock at any speed.
    pub speed: f64,
    /// How long each request takes to arrive, in real time.
    pub latency: Duration,
    pub faults: Vec<Fault>,
    /// 0 takes any free port.
    pub port: u16,
    /// A file to append each request to, as a line of JSON without passwords.
    pub request_log: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            version: Version::default(),
            seed: 1,
            guests: LAB_GUESTS,
            nodes: 3,
            speed: 1.0,
            latency: Duration::ZERO,
            faults: Vec::new(),
            port: 0,
            request_log: None,
        }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if !(0.001..=100_000.0).contains(&self.speed) {
            Err("the speed must be between 0.001 and 100000")
        } else if self.guests > 100_000 {
            Err("at most 100000 guests can be simulated")
        } else if !(1..=1000).contains(&self.nodes) {
            Err("the number of nodes must be between 1 and 1000")
        } else {
            Ok(())
        }
    }
}
