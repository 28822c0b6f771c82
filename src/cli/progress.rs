//! A running plan on standard error: a bar on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::Arc;

use super::prelude::*;
use crate::model::{Preview, percent};
use crate::service::Progress;

pub struct Printer {
    steps: Vec<String>,
    /// Put before each line when several plans run side by side.
    prefix: String,
    /// Only a plan that runs alone on a terminal has the meter to itself.
    meter: Option<Arc<Meter>>,
    /// What was last said of the wait or the progress, so that a log is not filled with repeats.
    last_said: String,
}

impl Printer {
    pub fn new(preview: &Preview, alone: bool, meter: &Arc<Meter>) -> Self {
        Self {
            steps: preview.steps.iter().map(|step| step.title.clone()).collect(),
            prefix: if alone { String::new() } else { format!("{}: ", preview.title) },
            meter: (alone && std::io::stderr().is_terminal()).then(|| meter.clone()),
            last_said: String::new(),
        }
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Step(index) => {
                self.last_said.clear();
                self.meter.iter().for_each(|meter| meter.set(self.steps[index].clone(), None));
                self.line(format!("[{}/{}] {}", index + 1, self.steps.len(), self.steps[index]));
            }
            Progress::Task(_) => {}
            Progress::Log(lines) => {
                let told = lines
                    .iter()
                    .filter(|line| line.progress.is_none() && line.text != "TASK OK" && !line.text.is_empty());
                told.for_each(|line| self.line(format!("      {}", line.text)));
            }
            Progress::Fraction(fraction) => match &self.meter {
                Some(meter) => meter.set(String::new(), Some(fraction)),
                None => self.once(percent((fraction * 4.0).floor() / 4.0)),
            },
            Progress::Waiting(what) => match &self.meter {
                Some(meter) => meter.set(what, None),
                None => self.once(what.split(" (").next().unwrap_or_default().into()),
            },
            Progress::Undoing(what) => {
                self.meter.iter().for_each(|meter| meter.set("Undoing".into(), None));
                self.line(format!("      removing {what}"));
            }
        }
    }

    fn once(&mut self, text: String) {
        if text != self.last_said {
            self.line(format!("      {text}"));
            self.last_said = text;
        }
    }

    fn line(&self, text: String) {
        remark(format_args!("{}{text}", self.prefix));
    }
}
