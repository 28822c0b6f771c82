use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Known, Size, Tone, between, brief, counted};

/// A shorter history shows mostly daily fluctuation.
const SHORTEST_HISTORY: Duration = Duration::from_secs(12 * 3600);
const DAY: f64 = 86_400.0;
/// A forecast further ahead than this would be meaningless.
const FARTHEST_DAYS: f64 = 3650.0;

/// How fast a storage fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Growth {
    /// Zero where it shrinks.
    pub per_day: Size,
    /// `None` where it will not fill at this rate.
    pub days_left: Option<u64>,
    pub history: Duration,
}

impl Growth {
    /// The slope of the line that fits the samples best, so that one backup or one pruning does not decide it.
    pub fn of(used: &[(Timestamp, Option<f64>)], free: Size) -> Known<Self> {
        let samples: Vec<(Timestamp, f64)> = used.iter().filter_map(|(time, used)| Some((*time, (*used)?))).collect();
        let times = || samples.iter().map(|(time, _)| *time);
        let span = times().min().zip(times().max()).map(|(first, last)| (first, between(first, last)));
        let Some((first, history)) = span.filter(|(_, history)| *history >= SHORTEST_HISTORY) else {
            return Err(format!("there is less than {} of history", brief(SHORTEST_HISTORY)));
        };
        let points = || samples.iter().map(|(time, used)| (between(first, *time).as_secs_f64() / DAY, *used));
        let mean = |of: &dyn Fn((f64, f64)) -> f64| points().map(of).sum::<f64>() / samples.len() as f64;
        let (mean_day, mean_used) = (mean(&|(day, _)| day), mean(&|(_, used)| used));
        let slope =
            mean(&|(day, used)| (day - mean_day) * (used - mean_used)) / mean(&|(day, _)| (day - mean_day).powi(2));
        let days = free.0 as f64 / slope;
        let days_left = (slope >= 1.0 && days <= FARTHEST_DAYS).then_some(days as u64);
        Ok(Self { per_day: Size(slope.round() as u64), days_left, history })
    }

    pub fn tone(&self) -> Tone {
        match self.days_left {
            Some(..7) => Tone::Bad,
            Some(..30) => Tone::Warning,
            _ => Tone::Good,
        }
    }

    /// When it will be full.
    pub fn outlook(&self) -> String {
        match self.days_left {
            None => "not at this rate".into(),
            Some(0) => "within a day".into(),
            Some(days) => format!("in {}", counted(days as usize, "day")),
        }
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let history = brief(self.history + Duration::from_secs(3600));
        match self.per_day {
            Size(0) => write!(f, "{}; it has not grown in {history}", self.outlook()),
            rate => write!(f, "{}; it grew by {rate} a day over {history}", self.outlook()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth(hours: i64, used: impl Fn(i64) -> Option<f64>) -> Known<Growth> {
        let samples =
            (0..=hours).map(|hour| (Timestamp::from_second(1_700_000_000 + hour * 3600).unwrap(), used(hour)));
        Growth::of(&samples.collect::<Vec<_>>(), Size(2500))
    }

    #[test]
    fn the_days_left_follow_the_trend_and_not_the_holes() {
        let steady = growth(168, |hour| (hour % 5 != 0).then_some(9000.0 + 10.0 * hour as f64)).unwrap();
        assert_eq!((steady.per_day, steady.days_left), (Size(240), Some(10)));
        assert_eq!(growth(168, |hour| Some(9000.0 - hour as f64)).unwrap().days_left, None);
        assert_eq!(growth(168, |_| Some(9000.0)).unwrap().days_left, None);
        assert!(growth(168, |hour| (hour > 160).then_some(1.0)).is_err() && growth(168, |_| None).is_err());
    }
}
