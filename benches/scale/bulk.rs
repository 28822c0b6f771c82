//! Long and large work: its time, and whether memory stays bounded.

use std::thread::sleep;
use std::time::Duration;

use pvedeck::sim::{Options, TaskSpec, VM_STOPPED};

use crate::console::Console;
use crate::process::finish;
use crate::site::{BINARY, Site};
use crate::watching::A_GUEST;

pub fn doctor() -> String {
    let site = Site::new(Options { guests: 1_000, latency: Duration::from_millis(20), ..Options::default() });
    let ran = finish(site.command(BINARY, &["doctor", "-o", "json"]));
    assert!(ran.output.contains("stale-lock"), "the scan did not find the lab's faults");
    format!("1,000 guests at 20 ms a call: {:.1?}, {} requests, peak {:.1} MB", ran.took, site.requests(), ran.peak_mb)
}

pub fn log() -> String {
    const LINES: usize = 1_000_000;
    let site = Site::with_guests(100);
    let log = (1..=LINES).map(|line| format!("INFO: wrote block {line} of the archive to its storage")).collect();
    let upid = site.sim.add_task(TaskSpec { log, age: Duration::from_secs(2), ..TaskSpec::ended("vzdump", 100, "OK") });
    let ran = finish(site.command(BINARY, &["log", &upid]));
    assert!(ran.output.lines().count() >= LINES, "the log was cut short");

    let mut console = Console::launch(&site);
    console.wait_for(A_GUEST);
    let opened = console.keys("5\r");
    let took = console.wait_for(&format!("block {LINES} ")) - opened;
    let peak = console.process().peak_mb().unwrap();
    format!(
        "a million lines: printed in {:.1?}, peak {:.1} MB; its end in the console after {took:.1?}, peak {peak:.1} MB",
        ran.took, ran.peak_mb
    )
}

pub fn upload() -> String {
    let upload = |bytes: u64| {
        let site = Site::new(Options { speed: 20.0, ..Options::default() });
        std::fs::File::create(site.home.path().join("disk.raw")).unwrap().set_len(bytes).unwrap();
        let guest = VM_STOPPED.to_string();
        let ran =
            finish(site.command(BINARY, &["import-disk", &guest, "./disk.raw", "--storage", "local-lvm", "--yes"]));
        assert_eq!(ran.code, Some(0), "the import failed:\n{}", ran.output);
        format!("{} MiB in {:.1?}, peak {:.1} MB", bytes >> 20, ran.took, ran.peak_mb)
    };
    [20 << 20, 2 << 30].map(upload).join("; ")
}

/// The refreshes of an hour at the fastest pace, one every 2 s, with the cluster's clock sped up to match.
pub fn polling() -> String {
    const REFRESHES: usize = 1800;
    const MARKS: usize = 6;
    let site = Site::new(Options { guests: 10_000, speed: 20.0, ..Options::default() });
    let mut console = Console::launch(&site);
    console.wait_for(A_GUEST);
    let refreshes = || site.sim.requests().iter().filter(|request| request.path.ends_with("/resources")).count();
    let resident = (1..=MARKS).map(|mark| {
        while refreshes() < REFRESHES * mark / MARKS {
            console.keys("\x12");
            sleep(Duration::from_millis(50));
        }
        format!("{:.1}", console.process().resident_mb())
    });
    format!("10,000 guests, after each 300 of 1,800 refreshes: {} MB", resident.collect::<Vec<_>>().join(", "))
}
