//! Runs the real binary up to its question, or up to a kill.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use super::system::System;
use crate::support::{Lab, Ran, eventually};

/// A question, or the line that the shell prints once the program has ended.
static PAUSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<again>again\? )?\[y/N\]|Type (?<name>\S+) to go on:|(?<id>ID to go on:)|ended with (?<code>\d+)\.")
        .unwrap()
});

pub struct Ended {
    pub code: Option<i32>,
    /// What it printed after the first question, or all of it if it asked none.
    pub said: String,
}

impl From<Ran> for Ended {
    fn from(ran: Ran) -> Self {
        Self { code: ran.code, said: ran.all() }
    }
}

/// Runs it on a terminal, does `meanwhile` while its first question waits, and agrees to the plan.
pub fn confirmed<S: System>(system: &S, line: &str, meanwhile: impl FnOnce()) -> Ended {
    let mut terminal = system.pvedeck(line).in_shell("echo \"ended with $?.\"", 400, 200);
    let mut meanwhile = Some(meanwhile);
    let mut first_question = 0;
    let mut read = 0;
    loop {
        let Some(text) = eventually(|| Some(terminal.screen()).filter(|text| PAUSE.find_iter(text).count() > read))
        else {
            return Ended { code: None, said: terminal.screen() };
        };
        let pause = PAUSE.captures_iter(&text).nth(read).unwrap();
        read += 1;
        if let Some(code) = pause.name("code") {
            let said = text[first_question..pause.get(0).unwrap().start()].into();
            return Ended { code: code.as_str().parse().ok(), said };
        }
        if let Some(meanwhile) = meanwhile.take() {
            first_question = pause.get(0).unwrap().end();
            meanwhile();
        }
        let answer = match pause.name("name") {
            Some(name) => name.as_str(),
            None if pause.name("id").is_some() => S::GUEST_ID,
            None if pause.name("again").is_some() => "n",
            None => "y",
        };
        terminal.keys(&format!("{answer}\r"));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// As it announces this step, counting from 1.
    Step(usize),
    /// As this write arrives, counting from 1, so that the write runs and is never heard of.
    Write(usize),
}

/// Runs it without a question, and kills it at that moment. A run that never gets there ends by itself.
pub fn kill(system: &impl System, line: &str, moment: Moment) {
    let mut command = system.pvedeck(&format!("{line} --yes")).command();
    let child = Arc::new(Mutex::new(None::<std::process::Child>));
    let victim = child.clone();
    let kill = move || victim.lock().unwrap().as_mut().unwrap().kill().unwrap();
    if let Some(lab) = system.lab() {
        let kill = kill.clone();
        let mut writes = (1..).map(Moment::Write);
        lab.sim.before_each_write(move |request| {
            if Lab::is_write(request) && writes.next() == Some(moment) {
                kill();
            }
            None
        });
    }
    let progress = child.lock().unwrap().insert(command.spawn().unwrap()).stderr.take().unwrap();
    let step = Regex::new(r"(^|: )\[\d+/\d+\] ").unwrap();
    let steps = BufReader::new(progress).lines().map_while(Result::ok).filter(|line| step.is_match(line));
    for (_, number) in steps.zip(1..) {
        if moment == Moment::Step(number) {
            kill();
        }
    }
    child.lock().unwrap().as_mut().unwrap().wait().unwrap();
}

/// The ids of the plans that can be undone or resumed.
pub fn unfinished(system: &impl System) -> Vec<String> {
    let history = system.pvedeck("history -o json").run().exits(0).json();
    let entries = history.as_array().unwrap().iter().filter(|entry| entry["unfinished"] == true);
    entries.map(|entry| entry["id"].as_str().unwrap().into()).collect()
}
