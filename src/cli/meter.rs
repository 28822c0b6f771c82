//! The line at the foot of a terminal that shows that slow work goes on. Without a terminal there is none.
//!
//! It is drawn only from the thread that prints, so whoever prints has only to [`clear`] it first.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::pin::pin;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use crate::model::brief;

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);
const BAR_STEPS: u64 = 1000;

struct Foot {
    bar: Option<ProgressBar>,
    pauses: usize,
}

static FOOT: Mutex<Foot> = Mutex::new(Foot { bar: None, pauses: 0 });

/// Takes the line away until the next tick.
pub fn clear() {
    FOOT.lock().bar = None;
}

/// Keeps the line away, while a question is open and other work goes on.
pub struct Pause(());

impl Pause {
    pub fn begin() -> Self {
        FOOT.lock().pauses += 1;
        clear();
        Self(())
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        FOOT.lock().pauses -= 1;
    }
}

/// For work that cannot tell how far it is.
pub async fn waiting<T>(what: &str, work: impl Future<Output = T>) -> T {
    Meter::new(what).during(work).await
}

pub struct Meter(Mutex<Reading>);

#[derive(Default)]
struct Reading {
    what: String,
    fraction: Option<f64>,
    /// Done and total, for each part of the work.
    counts: BTreeMap<usize, (usize, usize)>,
}

impl Meter {
    pub fn new(what: &str) -> Self {
        Self(Mutex::new(Reading { what: what.into(), ..Reading::default() }))
    }

    pub fn set(&self, what: String, fraction: Option<f64>) {
        *self.0.lock() = Reading { what, fraction, ..Reading::default() };
    }

    /// How far one part is, such as one cluster's. The line shows the sum of the parts.
    pub fn count(&self, part: usize, done: usize, total: usize) {
        self.0.lock().counts.insert(part, (done, total));
    }

    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        if !std::io::stderr().is_terminal() {
            return work.await;
        }
        let mut work = pin!(work);
        // Counted in ticks, so that the time for which a question was open is left out.
        let mut elapsed = Duration::ZERO;
        let mut pause = DELAY;
        loop {
            if let Ok(result) = tokio::time::timeout(pause, &mut work).await {
                clear();
                return result;
            }
            elapsed += pause;
            self.draw(elapsed);
            pause = TICK;
        }
    }

    fn draw(&self, elapsed: Duration) {
        let mut foot = FOOT.lock();
        if foot.pauses > 0 {
            return;
        }
        let (words, fraction) = self.0.lock().shown();
        let gauge = if fraction.is_some() { "{bar:30} {percent:>3}%  " } else { "" };
        let Ok(style) = ProgressStyle::with_template(&format!("{:>4}  {gauge}{{wide_msg}}", brief(elapsed))) else {
            return;
        };
        let bar = foot.bar.get_or_insert_with(|| ProgressBar::new(BAR_STEPS).with_finish(ProgressFinish::AndClear));
        bar.set_style(style);
        bar.update(|state| state.set_pos((fraction.unwrap_or_default() * BAR_STEPS as f64) as u64));
        bar.set_message(words);
    }
}

impl Reading {
    fn shown(&self) -> (String, Option<f64>) {
        match self.counts.values().fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1)) {
            (done, total @ 2..) => (format!("{} {done}/{total}", self.what), Some(done as f64 / total as f64)),
            _ => (self.what.clone(), self.fraction),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_added_up() {
        let meter = Meter::new("Examining");
        assert_eq!(meter.0.lock().shown(), ("Examining".into(), None));
        [(0, 1, 6), (1, 1, 2), (0, 3, 6)].into_iter().for_each(|(part, done, total)| meter.count(part, done, total));
        assert_eq!(meter.0.lock().shown(), ("Examining 4/8".into(), Some(0.5)));
    }
}
