//! The one check of whether a storage has room.

use std::fmt::Display;

use super::Plan;
use crate::model::Size;

/// A storage with less than this is full, except for something that is known to fit.
const LEAST_FREE: Size = Size::mib(64);

/// How much a plan will write to a storage, as far as that is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpaceNeeded {
    pub at_least: Option<Size>,
    pub at_most: Option<Size>,
}

impl SpaceNeeded {
    pub fn exactly(size: Option<Size>) -> Self {
        Self { at_least: size, at_most: size }
    }

    /// Thick storage reserves a disk's whole size at once. Other storage takes only what the disk holds.
    pub fn for_disks(size: Size, is_thick: bool) -> Self {
        Self { at_least: is_thick.then_some(size), at_most: Some(size) }
    }
}

impl Plan {
    /// Fails the plan where the data cannot fit, and warns where it might not. Returns false if it failed.
    pub fn check_space(&mut self, storage: impl Display, free: Option<Size>, needed: SpaceNeeded) -> bool {
        let Some(free) = free else {
            self.not_checked(format!("the free space on {storage}"));
            return true;
        };
        let surely_fits = needed.at_most.is_some_and(|most| most <= free);
        let fault = match needed.at_least {
            _ if free < LEAST_FREE && !surely_fits => format!("{storage} is full: it has only {free} free"),
            Some(least) if least > free => format!("{storage} has only {free} free, and {least} is needed"),
            _ => {
                match needed.at_most.filter(|_| !surely_fits) {
                    Some(most) => self.warn(format!(
                        "{storage} has only {free} free and would be overcommitted: this can take up to {most}"
                    )),
                    None => self.pass(format!("{storage} has {free} free")),
                }
                return true;
            }
        };
        self.fail(fault);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Verdict::*;
    use crate::model::{Request, SourceId, Spec};

    #[test]
    fn what_cannot_fit_is_refused_and_what_might_not_is_warned_of() {
        let cases = [
            (None, Some(1), Some(1), NotChecked),
            (Some(63), None, None, Failed),
            (Some(63), None, Some(64), Failed),
            (Some(63), Some(63), Some(63), Passed),
            (Some(64), None, None, Passed),
            (Some(100), Some(101), Some(200), Failed),
            (Some(100), Some(100), Some(101), Warning),
            (Some(100), None, Some(100), Passed),
        ];
        for (free, least, most, verdict) in cases {
            let mut plan = Plan::new(&Request::create(&SourceId::new("lab"), Spec::default()), String::new());
            let needed = SpaceNeeded { at_least: least.map(Size::mib), at_most: most.map(Size::mib) };
            let fits = plan.check_space("local", free.map(Size::mib), needed);
            assert_eq!((plan.preview().checks[0].verdict, fits), (verdict, verdict != Failed), "{free:?} {needed:?}");
        }
    }
}
