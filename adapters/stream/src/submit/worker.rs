//! What a worker does for a scheduler during a burst.

use std::hint::spin_loop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use urox_core::{contain, loaded, process};

use super::policy::{self, Call, Worker};
use super::scheduler::Scheduler;
use crate::driver::Vendor;
use crate::host::{device_waits, workers};

/// About the processor time that a launch with its event takes a caller who makes it directly. A worker spends no more
/// on each command that it takes, waiting included. On a slow machine it may spend 3/4 of what the caller did.
const SPARED: Duration = Duration::from_micros(6);
/// What waking a worker costs.
const WAKING: Duration = Duration::from_micros(40);
/// The longest that a worker waits for the next command.
const LINGER: Duration = Duration::from_micros(150);
/// Threads that launch at once take turns in libsycl and in the driver. Each has pauses, and costs the others time too.
const CONTENDED_FACTOR: u32 = 3;
/// The longest that it leaves a batch open for the launch that would let its last transfers be kernels.
const FOR_A_LAUNCH: Duration = Duration::from_micros(15);
/// The longest that it holds back so that another thread can make a graph.
const MOST_HOLDING_BACK: Duration = Duration::from_millis(2);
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
        let (is_contended, callers_core) = (workers::note_caller(), process::current_core());
        let mut pending = self.pending.lock();
        pending.policy.last_call = Call { is_contended, callers_core, ..pending.policy.last_call };
        drop(pending);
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
        let (gpu, mut taken) = (self.streams.gpu, 0);
        loop {
            if gpu.activity.is_awaited() {
                spin_until(Instant::now() + MOST_HOLDING_BACK, || !gpu.activity.is_awaited());
            }
            taken += self.advance(&mut submitter).unwrap_or(0);
            if submitter.is_drained() {
                return taken;
            }
        }
    }

    /// Submits for as long as commands come quickly enough to pay for it, and the process has loaded no more files than
    /// `loads`. Returns whether the visit has paid, or `None` if the worker has no core to itself.
    fn attend(&self, loads: u64) -> Option<bool> {
        let Call { period, is_contended, callers_core } = self.pending.lock().policy.last_call;
        // With no core free, a worker is woken on its caller's, and would keep it from making the commands it waits for.
        if let Some(core) = callers_core.filter(|&core| Some(core) == process::current_core()) {
            workers::give_way();
            // Linux tends to wake a thread where it last ran, even if another core has become free.
            process::leave_core(core);
            return None;
        }
        self.worker_arrives();
        let arrival = Instant::now();
        let factor = if is_contended { CONTENDED_FACTOR } else { 1 };
        let (each, linger) = (SPARED.max(period * 3 / 4) * factor, LINGER * factor);
        let (mut deadline, mut next_survey) = (arrival + linger, arrival + SURVEY_INTERVAL);
        let (mut taken, mut spared) = (1, Duration::ZERO);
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
            spin_until(started + FOR_A_LAUNCH, || !self.ends_in_transfer.0.load(Relaxed))?;
            taken = self.submit_batch();
            let pause = if taken > 0 && self.streams.gpu.shortest_graph == 1 {
                policy::pause_after(taken)
            } else {
                Duration::ZERO
            };
            let now = spin_until(started + pause, || false)?;
            spared += each * taken as u32;
            // Time in the driver is not held against it, since the caller would have spent that too.
            if taken > 0 {
                deadline = (deadline.max(now - pause) + each * taken as u32).min(now + linger);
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
            let has_paid = contain(|| Ok(is_bound && self.attend(loads) == Some(true)));
            self.worker_leaves(has_paid.unwrap_or_else(|error| {
                self.streams.fail(error, None, None);
                false
            }));
        }
        Duration::ZERO
    }
}
