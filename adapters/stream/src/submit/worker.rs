//! What a worker does for a scheduler during a burst.

use std::hint::spin_loop;
use std::sync::Arc;
use std::time::{Duration, Instant};

use urox_core::{contain, loaded};

use super::policy::{self, Worker};
use super::scheduler::Scheduler;
use crate::driver::Vendor;
use crate::host::{device_waits, workers};

/// About the processor time that a launch with its event takes a caller who makes it directly. A worker spends no more
/// on each command that it takes, waiting included.
const SPARED: Duration = Duration::from_micros(6);
/// What waking a worker costs, and so how long it waits for its first command.
const WAKING: Duration = Duration::from_micros(40);
/// The most of what it has spared that it keeps for waiting.
const LINGER: Duration = Duration::from_micros(150);
/// How often it checks whether the process has loaded another file.
const SURVEY_INTERVAL: Duration = Duration::from_micros(200);

/// Spins until `deadline`, or until `is_over`. Returns the time, or `None` if this thread lost its core meanwhile.
fn spin_until(deadline: Instant, is_over: impl Fn() -> bool) -> Option<Instant> {
    let mut now = Instant::now();
    while now < deadline && !is_over() {
        (0..4).for_each(|_| spin_loop());
        let before = std::mem::replace(&mut now, Instant::now());
        if now - before > workers::DESCHEDULED {
            workers::give_way();
            return None;
        }
    }
    Some(now)
}

impl<D: Vendor> Scheduler<D> {
    #[cold]
    pub(super) fn call_worker(self: &Arc<Self>) {
        // Each worker has a caller that needs a core as well.
        if !workers::try_start(self.clone(), workers::spare_cores().div_ceil(2)) {
            self.pending.lock().policy.go_without_worker();
        }
    }

    /// Callers may defer their commands from now on.
    pub(super) fn worker_arrives(&self) {
        self.pending.lock().policy.worker = Worker::Present;
    }

    /// Callers submit for themselves from now on, so one last flush leaves nothing behind.
    pub(super) fn worker_leaves(&self, has_paid: bool) {
        let mut pending = self.pending.lock();
        pending.policy.note_visit(has_paid);
        self.submit_all(pending);
    }

    /// Submits one batch, unless a caller is submitting. Returns how many commands it took.
    pub(super) fn submit_batch(&self) -> usize {
        let Some(mut submitter) = self.submitter.0.try_lock() else { return 0 };
        let taken = self.advance(&mut submitter).unwrap_or(0);
        while !submitter.is_drained() {
            self.advance(&mut submitter);
        }
        taken
    }

    /// Submits for as long as commands come quickly enough to pay for it, and the process has loaded no more files than
    /// `loads`. Returns whether the visit has paid, or `None` if the worker lost its core.
    fn attend(&self, loads: u64) -> Option<bool> {
        let arrival = Instant::now();
        let (mut deadline, mut next_survey, mut spared) = (arrival + WAKING, arrival + SURVEY_INTERVAL, Duration::ZERO);
        let mut taken = 1;
        loop {
            let started = spin_until(deadline, || self.pending.has_news())?;
            let is_surveyed = started < next_survey || loaded::loads() == loads;
            // With news and an empty batch, a caller is submitting and needs no help.
            if !self.pending.has_news() || started > deadline && taken == 0 || workers::is_exiting() || !is_surveyed {
                return Some(spared >= arrival.elapsed() + WAKING);
            }
            if started >= next_survey {
                next_survey = started + SURVEY_INTERVAL;
            }
            taken = self.submit_batch();
            let pause = if taken > 0 && self.streams.gpu.shortest_graph == 1 {
                policy::pause_after(taken)
            } else {
                Duration::ZERO
            };
            let now = spin_until(started + pause, || false)?;
            spared += SPARED * taken as u32;
            // Time in the driver is not held against it, since the caller would have spent that too.
            if taken > 0 {
                deadline = (deadline.max(now - pause) + SPARED * taken as u32).min(now + LINGER);
            }
        }
    }
}

impl<D: Vendor> workers::Job for Scheduler<D> {
    fn run(self: Arc<Self>) -> Duration {
        let loads = loaded::loads();
        // Staying `Called` keeps this scheduler's commands direct for good.
        if !device_waits::are_possible(loads) {
            // The driver sets a thread up in its first call, which may need the dynamic loader's lock.
            let is_bound = self.streams.gpu.bind().is_ok();
            let visit = || {
                self.worker_arrives();
                self.attend(loads)
            };
            let has_paid = contain(|| Ok(is_bound && visit() == Some(true)));
            self.worker_leaves(has_paid.unwrap_or_else(|error| {
                self.streams.fail(error, None, None);
                false
            }));
        }
        Duration::ZERO
    }
}
