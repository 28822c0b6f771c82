use jiff::{SignedDuration, Timestamp};

/// Far above the gap between two ticks.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(15);

/// Timers stand still while a machine sleeps, so a jump of the wall clock is the only sign that it has.
pub struct SleepDetector(Timestamp);

impl SleepDetector {
    pub fn new(now: Timestamp) -> Self {
        Self(now)
    }

    pub fn has_slept(&mut self, now: Timestamp) -> bool {
        now.duration_since(std::mem::replace(&mut self.0, now)).abs() > LONGEST_GAP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_either_way_counts_once() {
        let mut sleep_detector = SleepDetector::new(Timestamp::UNIX_EPOCH);
        let seen =
            [1, 2, 3600, 3601, 60, 61].map(|second| sleep_detector.has_slept(Timestamp::from_second(second).unwrap()));
        assert_eq!(seen, [false, false, true, false, true, false]);
    }
}
