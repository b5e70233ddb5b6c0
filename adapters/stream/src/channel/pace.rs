//! Deciding whether a command goes to the driver from the caller's thread, or through a helper.

use std::time::{Duration, Instant};

/// A command this soon after the last means that the caller does little but launch.
const QUICK: Duration = Duration::from_micros(20);
/// After a gap this long a helper would have gone back to sleep.
const LULL: Duration = Duration::from_micros(200);
/// Enough quick commands to have paid for waking a helper.
const QUICK_COMMANDS: u32 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Helper {
    #[default]
    Absent,
    /// Commands stay direct until it arrives, so none waits for a thread to wake.
    Called,
    Present,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    DirectAndCallHelper,
    Deferred,
}

#[derive(Default)]
pub struct Pace {
    pub helper: Helper,
    last: Option<Instant>,
    quick: u32,
    /// Commands since the last wait, and between the two waits before.
    burst: u32,
    previous_burst: u32,
}

impl Pace {
    #[inline]
    pub fn route(&mut self, now: impl FnOnce() -> Instant) -> Route {
        self.burst = self.burst.saturating_add(1);
        match self.helper {
            // A caller that waits after every command gains nothing from a hand-over.
            Helper::Present if self.burst == 1 && self.previous_burst == 1 => Route::Direct,
            Helper::Present => Route::Deferred,
            Helper::Absent if self.burst > 1 || self.previous_burst > 1 => self.measure(now()),
            _ => Route::Direct,
        }
    }

    fn measure(&mut self, now: Instant) -> Route {
        match self.last.replace(now).map(|last| now - last) {
            Some(gap) if gap < QUICK && self.burst > 1 => self.quick += 1,
            Some(gap) if gap < LULL => {}
            _ => self.quick = 0,
        }
        if self.quick < QUICK_COMMANDS {
            return Route::Direct;
        }
        (self.quick, self.helper) = (0, Helper::Called);
        Route::DirectAndCallHelper
    }

    pub fn note_wait(&mut self) {
        if self.burst > 0 {
            self.previous_burst = std::mem::take(&mut self.burst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a helper is called during 100 bursts of this length, with commands this far apart.
    fn calls_helper(burst: usize, microseconds: u64) -> bool {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        (0..100 * burst).any(|index| {
            if index % burst == 0 {
                pace.note_wait();
            }
            now += Duration::from_micros(microseconds);
            pace.route(|| now) == Route::DirectAndCallHelper
        })
    }

    #[test]
    fn only_quick_runs_of_commands_call_a_helper() {
        assert!(calls_helper(1000, 6));
        assert!(calls_helper(3, 6));
        assert!(!calls_helper(1, 6));
        assert!(!calls_helper(1000, 50));
    }
}
