//! What Linux says of a process.

use std::fs;
use std::io::Read;
use std::process::Command;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn resident_mb(self) -> f64 {
        self.megabytes("VmRSS:").expect("the process has ended")
    }

    pub fn peak_mb(self) -> Option<f64> {
        self.megabytes("VmHWM:")
    }

    fn megabytes(self, key: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        let kib: f64 =
            status.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()?;
        Some(kib * 1024.0 / 1e6)
    }

    /// User and system time of all its threads, in steps of 10 ms.
    pub fn cpu_time(self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        Duration::from_millis(10 * after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
    }
}

pub struct Finished {
    pub code: Option<i32>,
    pub output: String,
    pub took: Duration,
    pub peak_mb: f64,
}

pub fn finish(mut command: Command) -> Finished {
    let (began, mut child) = (Instant::now(), command.spawn().unwrap());
    let (process, mut stdout) = (Process(child.id()), child.stdout.take().unwrap());
    let watcher = std::thread::spawn(move || {
        let readings =
            std::iter::from_fn(|| process.peak_mb().inspect(|_| std::thread::sleep(Duration::from_millis(5))));
        readings.last().unwrap_or(f64::NAN)
    });
    let mut output = String::new();
    stdout.read_to_string(&mut output).unwrap();
    let code = child.wait().unwrap().code();
    Finished { code, output, took: began.elapsed(), peak_mb: watcher.join().unwrap() }
}
