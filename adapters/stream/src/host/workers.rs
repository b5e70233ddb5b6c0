//! The worker threads, which submit launches and stage copies. They sleep when there is nothing to do.
//!
//! Help is always optional: whoever asks for it must be able to finish alone.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use urox_core::{contain, process};

const MAX_THREADS: usize = 16;
/// A thread that has work and gets no core for this long is sharing one.
pub const DESCHEDULED: Duration = Duration::from_micros(700);
/// How long workers stay away after that, in nanoseconds. Each time that it happens again soon, it is four times as long.
const ABSENCE: Range<u64> = 2_000_000..512_000_000;
const SOON: u64 = 100_000_000;
/// A worker may be held in the driver by a kernel that waits for the host, so the wait for it at exit has an end.
const EXIT_LIMIT: Duration = Duration::from_millis(250);

pub trait Job: Send + Sync {
    /// Returns how long its thread should stay awake for another job, since waking one takes tens of microseconds.
    fn run(self: Arc<Self>) -> Duration;
}

struct Pool {
    jobs: VecDeque<Arc<dyn Job>>,
    threads: usize,
    /// Threads that will take a job without being woken.
    lingering: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: VecDeque::new(), threads: 0, lingering: 0 });
/// A hint for lingering threads, which keeps them off the lock.
static HAS_JOBS: AtomicBool = AtomicBool::new(false);
static JOB_ADDED: Condvar = Condvar::new();
/// Jobs that are queued or running. It changes under the lock, which an exit cannot count on getting.
static BUSY: AtomicUsize = AtomicUsize::new(0);
/// The end and the length of the workers' last absence.
static ABSENT_UNTIL: AtomicU64 = AtomicU64::new(0);
static ABSENT_FOR: AtomicU64 = AtomicU64::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many workers could run beside the calling thread, whose CPU affinity they would inherit.
pub fn spare_cores() -> usize {
    if process::host_time() < ABSENT_UNTIL.load(Relaxed) {
        return 0;
    }
    (process::usable_cores() - 1).min(MAX_THREADS)
}

/// Tells of a worker that lost its core to another thread. Others would hold their callers up too, so none starts for a while.
pub fn give_way() {
    let (now, until) = (process::host_time(), ABSENT_UNTIL.load(Relaxed));
    if now >= until {
        let length = if now < until + SOON { (4 * ABSENT_FOR.load(Relaxed)).min(ABSENCE.end) } else { ABSENCE.start };
        ABSENT_FOR.store(length, Relaxed);
        ABSENT_UNTIL.store(now + length, Relaxed);
    }
}

/// Notes that this thread wants a worker for its launches, and says whether another has lately.
pub fn note_caller() -> bool {
    const LATELY: u64 = 20_000_000;
    static LAST_CALLER: AtomicUsize = AtomicUsize::new(0);
    static LAST_CALL: AtomicU64 = AtomicU64::new(0);
    static CONTENDED_UNTIL: AtomicU64 = AtomicU64::new(0);
    thread_local!(static IDENTITY: u8 = const { 0 });
    let (caller, now) = (IDENTITY.with(|it| std::ptr::from_ref(it).addr()), process::host_time());
    if (LAST_CALLER.swap(caller, Relaxed) != caller) & (now < LAST_CALL.swap(now, Relaxed) + LATELY) {
        CONTENDED_UNTIL.store(now + LATELY, Relaxed);
    }
    now < CONTENDED_UNTIL.load(Relaxed)
}

/// Starts the job on a thread of its own, unless `limit` workers are at work already.
pub fn try_start(job: Arc<dyn Job>, limit: usize) -> bool {
    let mut pool = pool();
    if BUSY.load(Relaxed) >= limit || is_exiting() {
        return false;
    }
    if BUSY.load(Relaxed) == pool.threads {
        if pool.threads == 0 {
            // Registered after the driver's own handlers, so that it runs before them.
            process::at_exit(finish_jobs);
        }
        if process::spawn_helper(serve).is_err() {
            return false;
        }
        pool.threads += 1;
    }
    BUSY.fetch_add(1, Relaxed);
    pool.jobs.push_back(job);
    HAS_JOBS.store(true, Relaxed);
    let needs_waking = pool.jobs.len() > pool.lingering;
    drop(pool);
    if needs_waking {
        JOB_ADDED.notify_one();
    }
    true
}

fn serve() {
    let mut state = pool();
    loop {
        state = JOB_ADDED.wait_while(state, |pool| pool.jobs.is_empty()).unwrap_or_else(PoisonError::into_inner);
        let job = state.jobs.pop_front();
        HAS_JOBS.store(!state.jobs.is_empty(), Relaxed);
        drop(state);
        let linger = contain(|| Ok(job.map(Job::run))).inspect_err(|error| tracing::error!("{error}"));
        state = pool();
        BUSY.fetch_sub(1, Relaxed);
        let deadline = Instant::now() + linger.ok().flatten().unwrap_or_default();
        while state.jobs.is_empty() && Instant::now() < deadline {
            state.lingering += 1;
            drop(state);
            while !HAS_JOBS.load(Relaxed) && Instant::now() < deadline {
                thread::yield_now();
            }
            state = pool();
            state.lingering -= 1;
        }
    }
}

/// Lets the workers hand what they hold to the driver, and get out of it, before it shuts down.
extern "C" fn finish_jobs() {
    EXITING.store(true, Relaxed);
    let (is_child, start) = (process::is_forked(), Instant::now());
    while !is_child && BUSY.load(Relaxed) > 0 && start.elapsed() < EXIT_LIMIT {
        thread::sleep(Duration::from_micros(50));
    }
}

pub fn is_exiting() -> bool {
    EXITING.load(Relaxed)
}
