//! A simulated cluster, and a home folder from which to reach it.

use std::process::{Command, Stdio};

use pvedeck::sim::{Options, Simulator};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_pvedeck");

pub struct Site {
    pub sim: Simulator,
    pub home: TempDir,
}

impl Site {
    pub fn new(options: Options) -> Self {
        Self { sim: Simulator::start(options).unwrap(), home: tempfile::tempdir().unwrap() }
    }

    pub fn with_guests(guests: usize) -> Self {
        Self::new(Options { guests, ..Options::default() })
    }

    pub fn variables(&self) -> [(&'static str, String); 6] {
        [
            ("HOME", self.home.path().display().to_string()),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
            ("PVEDECK_URL", self.sim.url()),
            ("PVEDECK_TOKEN", self.sim.admin_token()),
            ("PVEDECK_FINGERPRINT", self.sim.fingerprint()),
        ]
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(self.variables()).current_dir(self.home.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    pub fn requests(&self) -> usize {
        self.sim.requests().len()
    }
}
