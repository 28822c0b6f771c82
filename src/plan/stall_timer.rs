use std::time::Duration;

use tokio::time::Instant;

use crate::model::LogLine;

const ASK_EVERY: Duration = Duration::from_secs(4);

/// Measures how long a task has made no progress. A stuck copy keeps writing log lines, but with the same figure.
pub struct StallTimer {
    fraction: Option<f64>,
    moved: Instant,
    asked: Instant,
}

impl StallTimer {
    pub fn new(now: Instant) -> Self {
        Self { fraction: None, moved: now, asked: now }
    }

    /// Reads new log lines, and returns the task's progress if that has changed.
    pub fn hear(&mut self, lines: &[LogLine], now: Instant) -> Option<f64> {
        let fraction = lines.iter().rev().find_map(|line| line.progress).filter(|it| Some(*it) != self.fraction);
        if fraction.is_some() || lines.iter().any(|line| line.progress.is_none()) {
            *self = Self { fraction: fraction.or(self.fraction), ..Self::new(now) };
        }
        fraction
    }

    /// While the task is stalled, returns the length of the stall every few seconds.
    pub fn due(&mut self, now: Instant) -> Option<Duration> {
        (now - self.asked >= ASK_EVERY).then(|| {
            self.asked = now;
            now - self.moved
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_figure_is_no_progress() {
        let began = Instant::now();
        let (at, line) =
            (|seconds| began + Duration::from_secs(seconds), |progress| [LogLine { progress, ..LogLine::new("") }]);
        let mut stall_timer = StallTimer::new(began);
        assert_eq!(stall_timer.hear(&line(Some(0.2)), at(1)), Some(0.2));
        assert_eq!(stall_timer.hear(&line(Some(0.2)), at(70)), None);
        assert_eq!([stall_timer.due(at(71)), stall_timer.due(at(72))], [Some(Duration::from_secs(70)), None]);
        stall_timer.hear(&line(None), at(80));
        assert_eq!(stall_timer.due(at(90)), Some(Duration::from_secs(10)));
    }
}
