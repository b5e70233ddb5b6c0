//! Deciding whether a command goes to the driver from the caller's thread, or through a worker.

use std::ops::Range;
use std::time::{Duration, Instant};

/// The clock is read once in this many commands, which are enough to have paid for waking a worker.
const WINDOW: u32 = 8;
/// A caller slower than this does much besides launching. One faster has a driver that costs less than a hand-over.
const WORTH_A_WORKER: Range<Duration> = Duration::from_nanos(600)..Duration::from_micros(40);
/// After this many visits in a row that did not pay, a worker is called only once in a thousand commands.
const MOST_LOSSES: u32 = 7;
/// A caller that waits after fewer commands loses more to sharing the driver with a worker than it gains.
const SHORTEST_BURST: u32 = 8;

/// The least time between the starts of a worker's batches: about what the GPU needs for this many empty kernels.
///
/// A worker that kept up with its caller would send graphs of one or two, and the GPU idles between graphs.
pub fn pause_after(steps: usize) -> Duration {
    Duration::from_nanos(3000 + 1000 * steps.min(super::graph_cache::LONGEST) as u64)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Worker {
    #[default]
    Absent,
    /// Commands stay direct until it arrives, so none waits for a thread to wake. Where none may come, this is for good.
    Called,
    Present,
}

/// Whether a command may reach the driver after its call has returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deferral {
    Allowed,
    /// This one is direct, but it counts towards a burst, since later commands of its kind may be deferred.
    NotThisTime,
    /// It is direct, and neither counts towards a burst nor ends one.
    Aside,
    /// It is direct, and ends a burst as a wait does.
    Never,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    DirectAndCallWorker,
    Deferred,
}

/// How things stood when a worker was called.
#[derive(Clone, Copy, Default)]
pub struct Call {
    /// The time between direct commands.
    pub period: Duration,
    /// Whether other threads were calling workers too.
    pub is_contended: bool,
    pub callers_core: Option<usize>,
}

#[derive(Default)]
pub struct Policy {
    pub worker: Worker,
    window_start: Option<Instant>,
    left_in_window: u32,
    was_worth: bool,
    pub last_call: Call,
    /// How many visits in a row have cost a worker more time than they saved.
    losses: u32,
    /// Commands since the last wait, and between the two waits before.
    burst: u32,
    previous_burst: u32,
}

impl Policy {
    /// Whether the next command is direct, and that takes no look at the clock to tell.
    #[inline]
    fn is_plainly_direct(&self) -> bool {
        self.burst.saturating_add(1).max(self.previous_burst) < SHORTEST_BURST
            || self.worker == Worker::Called
            || (self.worker == Worker::Absent && self.left_in_window > 0)
    }

    #[inline]
    pub fn route(&mut self, deferral: Deferral, now: impl FnOnce() -> Instant) -> Route {
        if let Deferral::Never | Deferral::Aside = deferral {
            if deferral == Deferral::Never {
                self.note_wait();
            }
            return Route::Direct;
        }
        let is_direct = self.is_plainly_direct();
        self.burst = self.burst.saturating_add(1);
        self.left_in_window = self.left_in_window.saturating_sub(1);
        match self.worker {
            _ if is_direct => Route::Direct,
            Worker::Present if deferral == Deferral::NotThisTime => Route::Direct,
            Worker::Present => Route::Deferred,
            _ => self.measure(now()),
        }
    }

    fn measure(&mut self, now: Instant) -> Route {
        self.left_in_window = WINDOW - 1;
        let period = self.window_start.replace(now).map_or(Duration::ZERO, |start| (now - start) / WINDOW);
        let is_worth = WORTH_A_WORKER.contains(&period);
        // One window alone may only have been interrupted.
        let was_worth = std::mem::replace(&mut self.was_worth, is_worth);
        if !(was_worth && is_worth) {
            return Route::Direct;
        }
        (self.worker, self.was_worth, self.last_call.period) = (Worker::Called, false, period);
        Route::DirectAndCallWorker
    }

    /// No worker was to be had, and asking again soon would only slow the caller down.
    pub fn go_without_worker(&mut self) {
        (self.worker, self.left_in_window) = (Worker::Absent, 64 * WINDOW);
    }

    /// Each visit that did not pay doubles the number of commands before the next.
    pub fn note_visit(&mut self, has_paid: bool) {
        self.losses = if has_paid { 0 } else { (self.losses + 1).min(MOST_LOSSES) };
        (self.worker, self.left_in_window) = (Worker::Absent, (WINDOW << self.losses) - WINDOW);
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

    /// Whether a worker is called during 100 bursts of this length, with commands this far apart.
    fn calls_worker(burst: usize, microseconds: u64) -> bool {
        let (mut policy, mut now) = (Policy::default(), Instant::now());
        (0..100 * burst).any(|index| {
            if index % burst == 0 {
                policy.note_wait();
            }
            now += Duration::from_micros(microseconds);
            policy.route(Deferral::Allowed, || now) == Route::DirectAndCallWorker
        })
    }

    #[test]
    fn only_quick_runs_of_commands_call_a_worker() {
        assert!(calls_worker(1000, 6));
        assert!(calls_worker(10, 6));
        assert!(!calls_worker(7, 6));
        assert!(!calls_worker(1000, 50));
        assert!(!calls_worker(1000, 0));
    }

    #[test]
    fn a_worker_whose_visits_do_not_pay_is_seldom_called() {
        let visits = |has_paid| {
            let (mut policy, mut now) = (Policy::default(), Instant::now());
            let is_visited = |_: &u32| {
                now += Duration::from_micros(4);
                let is_called = policy.route(Deferral::Allowed, || now) == Route::DirectAndCallWorker;
                is_called.then(|| policy.note_visit(has_paid)).is_some()
            };
            (0..10_000).filter(is_visited).count()
        };
        assert!(visits(true) > 500 && visits(false) < 20, "{} and {}", visits(true), visits(false));
    }
}
