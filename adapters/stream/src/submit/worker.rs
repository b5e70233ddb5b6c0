//! What a worker does for a scheduler during a burst.

use std::hint::spin_loop;
use std::sync::Arc;
use std::time::{Duration, Instant};

use urox_core::{contain, loaded};

use super::policy::{self, Worker};
use super::scheduler::Scheduler;
use crate::driver::Vendor;
use crate::host::{device_waits, workers};

/// Each command earns the worker this much time to wait for more, up to `LINGER`.
const LINGER_PER_COMMAND: Duration = Duration::from_micros(40);
const LINGER: Duration = Duration::from_micros(200);

impl<D: Vendor> Scheduler<D> {
    #[cold]
    pub(super) fn call_worker(self: &Arc<Self>) {
        // Each worker has a caller that needs a core as well.
        if !(self.streams.gpu.may_defer && workers::try_start(self.clone(), workers::spare_cores().div_ceil(2))) {
            self.pending.lock().policy.go_without_worker();
        }
    }

    /// Callers may defer their commands from now on.
    pub(super) fn worker_arrives(&self) {
        self.pending.lock().policy.worker = Worker::Present;
    }

    /// Callers submit for themselves from now on, so one last flush leaves nothing behind.
    pub(super) fn worker_leaves(&self) {
        let mut pending = self.pending.lock();
        pending.policy.worker = Worker::Absent;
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

    /// Submits for as long as commands keep coming, and the process has loaded no more files than `loads`.
    fn attend(&self, loads: u64) {
        let mut deadline = Instant::now() + LINGER;
        let mut next_count = deadline;
        while Instant::now() < deadline && !workers::is_exiting() {
            let started = Instant::now();
            let taken = self.submit_batch();
            while self.streams.gpu.shortest_graph == 1 && taken > 0 && started.elapsed() < policy::pause_after(taken) {
                (0..4).for_each(|_| spin_loop());
            }
            let now = Instant::now();
            deadline = (deadline.max(now) + LINGER_PER_COMMAND * taken as u32).min(now + LINGER);
            if now >= next_count {
                if loaded::loads() != loads {
                    return;
                }
                next_count = now + LINGER;
            }
            while !self.pending.has_news() && Instant::now() < deadline {
                (0..4).for_each(|_| spin_loop());
            }
        }
    }
}

impl<D: Vendor> workers::Job for Scheduler<D> {
    fn run(self: Arc<Self>) {
        let loads = loaded::loads();
        // Staying `Called` keeps this scheduler's commands direct for good.
        if device_waits::program_waits_natively(loads) {
            return;
        }
        // The driver sets up a thread in its first call, which may need the dynamic loader's lock.
        if self.streams.gpu.bind().is_ok() {
            self.worker_arrives();
            if let Err(error) = contain(|| self.streams.gpu.bind().map(|_| self.attend(loads))) {
                self.streams.fail(error, None, None);
            }
        }
        self.worker_leaves();
    }
}
