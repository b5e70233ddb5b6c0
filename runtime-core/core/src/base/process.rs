//! The process that an adapter lives in: its forks, its exit, its threads and its clock.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Once, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use urox_abi::*;
/// The clock behind C++'s `steady_clock`, whose value `Instant` keeps to itself.
pub use urox_trace::now as host_time;

use crate::{Error, contain};

/// A repeated step may need a lock that the thread which forks or exits holds, so the wait for it has an end.
const PAUSE_LIMIT: Duration = Duration::from_secs(1);

static DRIVER_DIES_IN_FORK: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// The backend's [`crate::backend::Backend::prepare_thread`].
pub(crate) static PREPARE_THREAD: OnceLock<fn()> = OnceLock::new();
/// How many forks and exits are under way, and how many steps of [`repeat`].
static PAUSES: AtomicU32 = AtomicU32::new(0);
static STEPS: AtomicU32 = AtomicU32::new(0);

/// Called once a driver has started, and again for the devices of each context.
pub(crate) fn watch_forks(survives_fork: bool) {
    static REGISTERED: Once = Once::new();
    DRIVER_DIES_IN_FORK.fetch_or(!survives_fork, Relaxed);
    REGISTERED.call_once(|| {
        // SAFETY: the handlers only use atomics and sleep, in a library that is never unloaded.
        unsafe { libc::pthread_atfork(Some(pause_repeating), Some(resume_repeating), Some(in_child)) };
    });
}

/// Handlers run in the reverse of the order in which they were given.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is in a library that is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// How many cores the calling thread may run on, and so may the threads that it starts.
pub fn allowed_cores() -> usize {
    // SAFETY: an all-zero set is valid, and the call writes no more than its size.
    unsafe {
        let mut set = std::mem::zeroed();
        let known = libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0;
        if known { libc::CPU_COUNT(&set) as usize } else { usize::MAX }
    }
}

/// Starts a thread of Urox's own, with the program's signals blocked.
///
/// Never wait without a limit for it to start. It first takes the dynamic loader's lock, which the caller may hold.
pub fn spawn_helper(serve: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let serve = || {
        // A thread's first wait for a lock takes the loader's lock too, so that happens now, while it holds no other.
        Condvar::new().wait_for(&mut Mutex::new(()).lock(), Duration::ZERO);
        PREPARE_THREAD.get().inspect(|prepare| prepare());
        serve();
    };
    // SAFETY: both sets are written before they are read, and the caller's mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        // A fault in memory that the program handles itself, as collectors and pagers do, must still reach it.
        libc::sigdelset(&mut all, libc::SIGSEGV);
        libc::sigdelset(&mut all, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = thread::Builder::new().name("urox".to_owned()).spawn(serve);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned.map(drop)
    }
}

/// Runs `step` on a helper, at intervals until it returns false. No step runs during a fork, or after the exit has begun.
pub(crate) fn repeat(interval: Duration, mut step: impl FnMut() -> bool + Send + 'static) -> std::io::Result<()> {
    let mut take_step = move || {
        thread::sleep(interval);
        STEPS.fetch_add(1, SeqCst);
        let goes_on = PAUSES.load(SeqCst) > 0 || contain(|| Ok(step())).unwrap_or(false);
        STEPS.fetch_sub(1, SeqCst);
        goes_on
    };
    spawn_helper(move || while take_step() {})
}

pub(crate) extern "C" fn pause_repeating() {
    PAUSES.fetch_add(1, SeqCst);
    let start = Instant::now();
    while STEPS.load(SeqCst) > 0 && start.elapsed() < PAUSE_LIMIT {
        thread::sleep(Duration::from_micros(50));
    }
}

extern "C" fn resume_repeating() {
    PAUSES.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    PAUSES.store(0, SeqCst);
    STEPS.store(0, SeqCst);
    FORKED.store(true, Relaxed);
}

/// Whether this is a child of a process whose driver had started.
#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// Whether this is a child of `fork` in which the driver's threads are gone and its locks may be held.
#[inline]
pub fn has_lost_driver() -> bool {
    is_forked() && DRIVER_DIES_IN_FORK.load(Relaxed)
}

/// What a call fails with once [`has_lost_driver`].
#[cold]
pub fn lost_driver() -> Error {
    let message = "this process was forked after the driver had started, and the driver does not survive that; \
        fork before devices are first listed, or start a new program (in Python, use the spawn start method)";
    Error::new(UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, message)
}
