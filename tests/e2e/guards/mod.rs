//! Every registered operation of both systems, while someone else works on the same cluster.
//!
//! `requests` finds ways to run each operation, `cases` disturbs those runs, and `state` judges what is left without
//! asking the product. `proxmox` and `libvirt` have the guests and the values for fields.

mod cases;
mod libvirt;
mod proxmox;
mod requests;
mod runs;
mod state;
mod system;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use pvedeck::registry::{self, Command};

use self::cases::Rehearsal;
use self::system::System;

/// Why a case failed.
type Verdict<T = ()> = Result<T, String>;

fn chosen(mut commands: Vec<Command>) -> Vec<Command> {
    let Ok(list) = std::env::var("PVEDECK_TEST_OPERATIONS") else { return commands };
    let wanted: Vec<_> = list.split(',').map(str::trim).collect();
    for id in &wanted {
        let is_known = registry::proxmox().iter().chain(&registry::libvirt()).any(|command| command.id == *id);
        assert!(is_known, "PVEDECK_TEST_OPERATIONS names '{id}', which is no operation");
    }
    commands.retain(|command| wanted.contains(&command.id));
    commands
}

/// Does the jobs side by side, one on each host at a time. Those that fail or panic are added to `failures`.
fn side_by_side<'a, Host: Send, Job: Sync, Found: Send>(
    hosts: &mut [Host],
    jobs: &'a [Job],
    failures: &mut Vec<String>,
    label: impl Fn(&Job) -> String + Sync,
    work: impl Fn(&Host, &'a Job) -> Verdict<Found> + Sync,
) -> Vec<Found> {
    let waiting = Mutex::new(jobs.iter());
    let next = || waiting.lock().unwrap().next();
    let results = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for host in hosts {
            scope.spawn(|| {
                let host = host;
                while let Some(job) = next() {
                    let verdict = catch_unwind(AssertUnwindSafe(|| work(host, job))).unwrap_or_else(|panic| {
                        Err(format!("the test panicked: {}", panic.downcast_ref::<String>().map_or("", |it| it)))
                    });
                    results.lock().unwrap().push(verdict.map_err(|why| format!("FAILED {}: {why}", label(job))));
                }
            });
        }
    });
    results
        .into_inner()
        .unwrap()
        .into_iter()
        .filter_map(|result| result.map_err(|why| failures.push(why)).ok())
        .collect()
}

fn try_every_operation<S: System>() {
    let commands = chosen(S::commands());
    // A case spends much of its time waiting.
    let at_once = (4 * std::thread::available_parallelism().map_or(1, usize::from)).min(16);
    let mut hosts: Vec<_> = (0..at_once).map(|_| S::host()).collect();
    let mut failures = Vec::new();

    let requests = side_by_side(&mut hosts, &commands, &mut failures, |it| it.id.into(), requests::find::<S>);
    let requests: Vec<_> = requests.into_iter().flatten().collect();
    let undisturbed = |request: &_| format!("{request}, undisturbed");
    let rehearsals = side_by_side(&mut hosts, &requests, &mut failures, undisturbed, Rehearsal::run);
    let cases: Vec<_> = rehearsals.iter().flat_map(Rehearsal::cases).collect();
    side_by_side(&mut hosts, &cases, &mut failures, ToString::to_string, |host, case| case.run(host));

    for rehearsal in &rehearsals {
        println!("{rehearsal}");
    }
    failures.sort();
    let total = requests.len() + cases.len();
    assert!(failures.is_empty(), "{} of {total} cases failed\n\n{}", failures.len(), failures.join("\n\n"));
}
