//! The worker threads, which submit launches and stage copies. They sleep when there is nothing to do.
//!
//! Help is always optional: whoever asks for it must be able to finish alone.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use urox_core::{contain, process};

const MAX_THREADS: usize = 16;
/// Waking a thread takes tens of microseconds, and one job is often followed by another.
const LINGER: Duration = Duration::from_micros(300);

pub trait Job: Send + Sync {
    fn run(self: Arc<Self>);
}

struct Pool {
    jobs: VecDeque<Arc<dyn Job>>,
    threads: usize,
    /// Jobs that are queued or running.
    busy: usize,
    /// Threads that will take a job without being woken.
    lingering: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: VecDeque::new(), threads: 0, busy: 0, lingering: 0 });
/// A hint for lingering threads, which keeps them off the lock.
static HAS_JOBS: AtomicBool = AtomicBool::new(false);
static JOB_ADDED: Condvar = Condvar::new();
static ALL_DONE: Condvar = Condvar::new();
static EXITING: AtomicBool = AtomicBool::new(false);

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many workers could run beside the calling thread, whose CPU affinity they would inherit.
pub fn spare_cores() -> usize {
    static QUOTA: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    (process::allowed_cores().min(*QUOTA) - 1).min(MAX_THREADS)
}

/// Starts the job on a thread of its own, unless `limit` workers are at work already.
pub fn try_start(job: Arc<dyn Job>, limit: usize) -> bool {
    let mut pool = pool();
    if pool.busy >= limit || is_exiting() {
        return false;
    }
    if pool.busy == pool.threads {
        if pool.threads == 0 {
            // Registered after the driver's own handlers, so that it runs before them.
            process::at_exit(finish_jobs);
        }
        if process::spawn_helper(serve).is_err() {
            return false;
        }
        pool.threads += 1;
    }
    pool.busy += 1;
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
        if let Err(error) = contain(|| Ok(job.map(Job::run))) {
            tracing::error!("{error}");
        }
        state = pool();
        state.busy -= 1;
        if is_exiting() {
            ALL_DONE.notify_all();
        }
        let deadline = Instant::now() + LINGER;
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
    if !process::is_forked() {
        drop(ALL_DONE.wait_while(pool(), |pool| pool.busy > 0));
    }
}

pub fn is_exiting() -> bool {
    EXITING.load(Relaxed)
}
