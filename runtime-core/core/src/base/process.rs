//! The process that an adapter lives in: its forks, its exit, its threads and its clock.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, Once, OnceLock};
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
/// Set in such a child, and by an exit that has interrupted one of the adapter's own calls.
static DRIVER_LOST: AtomicBool = AtomicBool::new(false);
/// The addresses of this library's machine code, found ahead of time since that allocates.
static OWN_CODE: OnceLock<Range<usize>> = OnceLock::new();
/// How many forks and exits are under way, and how many steps of [`repeat`].
static PAUSES: AtomicU32 = AtomicU32::new(0);
static STEPS: AtomicU32 = AtomicU32::new(0);

/// Called once a driver has started, and again for the devices of each context.
pub(crate) fn watch_forks(survives_fork: bool) {
    static REGISTERED: Once = Once::new();
    DRIVER_DIES_IN_FORK.fetch_or(!survives_fork, Relaxed);
    DRIVER_LOST.fetch_or(!survives_fork && is_forked(), Relaxed);
    REGISTERED.call_once(|| {
        // SAFETY: the handlers only use atomics and sleep, in a library that is never unloaded.
        unsafe { libc::pthread_atfork(Some(pause_repeating), Some(resume_repeating), Some(in_child)) };
    });
}

/// Handlers run in the reverse of the order in which they were given.
pub fn at_exit(handler: extern "C" fn()) {
    let own_file = || crate::loaded::file_with_code(|_, code| code.contains(&(handler as usize)));
    OWN_CODE.get_or_init(|| own_file().unwrap_or_default().1);
    // SAFETY: the handler is in a library that is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// For an exit handler: says whether `exit` was called from a signal handler, in which it is not safe to start a thread.
///
/// If the signal came in the middle of one of this library's calls, that call never gives up its locks. Every later call
/// then returns at once, as it does after a fork.
pub(crate) fn notice_exit() -> bool {
    unsafe extern "C" {
        fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, *mut c_void) -> c_int, walk: *mut c_void) -> c_int;
        fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: *mut c_int) -> usize;
    }
    struct Walk {
        own_code: Range<usize>,
        is_in_handler: bool,
    }
    extern "C" fn step(frame: *mut c_void, walk: *mut c_void) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes a live frame, and `walk` is the value below.
        let (address, walk) = unsafe { (_Unwind_GetIPInfo(frame, &mut is_interrupted), &mut *walk.cast::<Walk>()) };
        walk.is_in_handler |= is_interrupted != 0;
        DRIVER_LOST.fetch_or(walk.is_in_handler && walk.own_code.contains(&address), Relaxed);
        0
    }
    let mut walk = Walk { own_code: OWN_CODE.get().cloned().unwrap_or_default(), is_in_handler: false };
    // SAFETY: `step` uses the pointer only during the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut walk).cast()) };
    walk.is_in_handler
}

/// How many cores the calling thread may run on, and so may the threads that it starts, within the process's quota.
pub fn usable_cores() -> usize {
    static QUOTA: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    // SAFETY: an all-zero set is valid, and the call writes no more than its size.
    unsafe {
        let mut set = std::mem::zeroed();
        let known = libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0;
        if known { QUOTA.min(libc::CPU_COUNT(&set) as usize) } else { *QUOTA }
    }
}

/// The core that the calling thread is on, if the system says.
pub fn current_core() -> Option<usize> {
    // SAFETY: no precondition.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// Moves the calling thread off `core` if it may run elsewhere, and leaves its affinity as it was.
pub fn leave_core(core: usize) {
    // SAFETY: an all-zero set is valid, each call uses no more than its size, and `core` is within the set.
    unsafe {
        let mut allowed = std::mem::zeroed();
        let size = size_of_val(&allowed);
        if libc::sched_getaffinity(0, size, &mut allowed) == 0 && core < 8 * size {
            let mut others = allowed;
            libc::CPU_CLR(core, &mut others);
            if libc::sched_setaffinity(0, size, &others) == 0 {
                libc::sched_setaffinity(0, size, &allowed);
            }
        }
    }
}

/// Starts a thread of Urox's own, with the program's signals blocked.
///
/// Never wait without a limit for it to start. It first takes the dynamic loader's lock, which the caller may hold.
pub fn spawn_helper(serve: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let serve = || {
        // A thread's first wait for a lock takes the loader's lock too, so that happens now, while it holds no other.
        Condvar::new().wait_for(&mut Mutex::new(()).lock(), Duration::ZERO);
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
pub fn repeat(interval: Duration, mut step: impl FnMut() -> bool + Send + 'static) -> std::io::Result<()> {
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
    DRIVER_LOST.fetch_or(DRIVER_DIES_IN_FORK.load(Relaxed), Relaxed);
}

/// Whether this is a child of a process whose driver had started.
#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// Whether the driver's locks or ours may be held for good: in a child of `fork`, or as [`notice_exit`] says.
#[inline]
pub fn has_lost_driver() -> bool {
    DRIVER_LOST.load(Relaxed)
}

/// What a call fails with once [`has_lost_driver`].
#[cold]
pub fn lost_driver() -> Error {
    if !is_forked() {
        return Error::new(UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, "the process is exiting from a signal handler")
            .quiet();
    }
    let message = "this process was forked after the driver had started, and the driver does not survive that; \
        fork before devices are first listed, or start a new program (in Python, use the spawn start method)";
    Error::new(UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, message)
}
