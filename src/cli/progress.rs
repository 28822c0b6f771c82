//! A running plan on standard error: a bar on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::remark;
use crate::model::{Preview, percent};
use crate::service::Progress;

struct Printer {
    steps: Vec<String>,
    /// Put before each line when several plans run side by side.
    prefix: String,
    use_bar: bool,
    bar: Option<ProgressBar>,
    /// What was last said of the wait or the progress, so that a log is not filled with repeats.
    last_said: String,
}

pub fn reporter(preview: &Preview, alone: bool) -> Arc<dyn Fn(Progress) + Send + Sync> {
    let printer = Mutex::new(Printer {
        steps: preview.steps.iter().map(|step| step.title.clone()).collect(),
        prefix: if alone { String::new() } else { format!("{}: ", preview.title) },
        use_bar: alone && std::io::stderr().is_terminal(),
        bar: None,
        last_said: String::new(),
    });
    Arc::new(move |progress| printer.lock().unwrap_or_else(PoisonError::into_inner).show(progress))
}

impl Printer {
    fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Step(index) => {
                (self.bar, self.last_said) = (None, String::new());
                self.line(format!("[{}/{}] {}", index + 1, self.steps.len(), self.steps[index]));
            }
            Progress::Task(_) => {}
            Progress::Log(lines) => {
                let told = lines
                    .iter()
                    .filter(|line| line.progress.is_none() && line.text != "TASK OK" && !line.text.is_empty());
                told.for_each(|line| self.line(format!("      {}", line.text)));
            }
            Progress::Fraction(fraction) if self.use_bar => {
                self.bar("      {bar:30} {percent:>3}%  {elapsed}").set_position((fraction * 1000.0) as u64);
            }
            Progress::Fraction(fraction) => self.once(percent((fraction * 4.0).floor() / 4.0)),
            Progress::Waiting(what) if self.use_bar => self.bar("      {wide_msg}").set_message(what),
            Progress::Waiting(what) => self.once(what.split(" (").next().unwrap_or_default().into()),
            Progress::Undoing(what) => self.line(format!("      taking back {what}")),
        }
    }

    fn bar(&mut self, template: &str) -> &ProgressBar {
        let bar = self.bar.get_or_insert_with(|| ProgressBar::new(1000).with_finish(ProgressFinish::AndClear));
        ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
        bar
    }

    fn once(&mut self, text: String) {
        if text != self.last_said {
            self.line(format!("      {text}"));
            self.last_said = text;
        }
    }

    fn line(&self, text: String) {
        let print = || remark(format_args!("{}{text}", self.prefix));
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
