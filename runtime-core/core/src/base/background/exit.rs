//! Ending a process that is still compiling.
//!
//! An exit neither waits for a compiler nor lets it go on: it would fault once its library's destructors had run. So the
//! exit stops the thread where it is, at a moment when it holds no lock of the C library's. It may hold one of the
//! compiler's own, so it goes on again for as long as an exit handler has something compiled. If the driver needs that lock
//! too, it goes on until it can be stopped without it.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use super::{MOST_THREADS, is_this_thread};
use crate::{loaded, process};

const POLL_INTERVAL: Duration = Duration::from_millis(1);
const SIGNAL_INTERVAL: Duration = Duration::from_micros(50);
/// A thread that this many signals have found outside its compiler is waiting for something, and the exit goes on.
/// Time would be no measure: on a busy machine it may be a second before the thread runs at all.
const MOST_MISSES: u32 = 2000;
/// For a thread that takes no signal.
const EXIT_LIMIT: Duration = Duration::from_secs(10);
/// A [check](check_stops_with) that takes this long is waiting for a stopped thread.
const CHECK_PATIENCE: Duration = Duration::from_millis(5);
const IS_RELEASED: u64 = u64::MAX;

/// A thread that is running a compiler.
struct Place {
    /// Zero if there is none.
    thread: AtomicI32,
    misses: AtomicU32,
    is_stopped: AtomicBool,
}

impl Place {
    const fn free() -> Self {
        Self { thread: AtomicI32::new(0), misses: AtomicU32::new(0), is_stopped: AtomicBool::new(false) }
    }

    fn is_running(&self) -> bool {
        self.thread.load(SeqCst) != 0 && !self.is_stopped.load(SeqCst) && self.misses.load(SeqCst) < MOST_MISSES
    }
}

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many of the program's threads have begun a compilation since then, and not ended it.
static LATE_COMPILERS: AtomicU32 = AtomicU32::new(0);
static PLACES: [Place; 3 * MOST_THREADS] = [const { Place::free() }; _];
/// How many threads are loading one. Those cannot be stopped, since they hold the dynamic loader's lock.
static LOADING: AtomicU32 = AtomicU32::new(0);
static COMPILER_FILES: OnceLock<&[&str]> = OnceLock::new();
static CHECK: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
/// The host's time at which the check runs out of patience, or [`IS_RELEASED`] after that. Zero if none is under way.
static CHECK_DEADLINE: AtomicU64 = AtomicU64::new(0);
/// The machine code of those files, for the signal handler. It is never freed.
static COMPILER_CODE: AtomicPtr<Vec<Range<usize>>> = AtomicPtr::new(std::ptr::null_mut());

/// Called on the program's threads before any job is.
///
/// A compiler registers destructors as it goes, and those run before any earlier exit handler. But the destructors of the
/// exiting thread's own variables run before them all.
pub fn prepare_for_exit() {
    struct OnExit;
    impl Drop for OnExit {
        fn drop(&mut self) {
            begin_exit();
        }
    }
    thread_local!(static ON_EXIT: OnExit = const { OnExit });
    if thread_id() as u32 == std::process::id() {
        _ = ON_EXIT.try_with(|_| ());
    }
}

/// Whether the compilers have been stopped, each with whatever it held.
pub fn has_stopped() -> bool {
    IS_EXITING.load(SeqCst)
}

pub(super) fn allow_stopping() {
    // SAFETY: the set is written before it is read.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGRTMAX());
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}

/// glibc 2.28 has no `gettid`, and a signal handler cannot use a copy that is kept in the thread's own storage.
fn thread_id() -> i32 {
    // SAFETY: this call takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// For an exit from another thread than the first. This goes ahead of the destructors that have been registered so far.
fn stop_at_exit() {
    process::at_exit(begin_exit);
}

/// An exit waits for this, and no load starts after it.
pub(super) fn load_compiler(load: impl FnOnce()) {
    stop_at_exit();
    LOADING.fetch_add(1, SeqCst);
    if !has_stopped() {
        load();
    }
    LOADING.fetch_sub(1, SeqCst);
}

/// Runs a compiler, whose code is in the libraries whose names start with one of `files`.
pub fn stoppable<T>(files: &'static [&'static str], compile: impl FnOnce() -> T) -> T {
    struct Taken(Option<&'static Place>);
    impl Drop for Taken {
        fn drop(&mut self) {
            self.0.inspect(|place| place.thread.store(0, SeqCst));
        }
    }
    if !is_this_thread() {
        return if has_stopped() { with_others_running(compile) } else { compile() };
    }
    COMPILER_FILES.get_or_init(|| files);
    stop_at_exit();
    let id = thread_id();
    let _taken = Taken(PLACES.iter().find(|it| it.thread.compare_exchange(0, id, SeqCst, SeqCst).is_ok()));
    stop_if_exiting();
    compile()
}

/// `check` takes and drops the locks that a compiler shares with the driver. An exit calls it once the compilers have stopped.
pub fn check_stops_with(check: impl Fn() + Send + Sync + 'static) {
    CHECK.get_or_init(|| Box::new(check));
}

fn with_others_running<T>(compile: impl FnOnce() -> T) -> T {
    LATE_COMPILERS.fetch_add(1, SeqCst);
    let compiled = compile();
    LATE_COMPILERS.fetch_sub(1, SeqCst);
    stop_compilers();
    compiled
}

/// For a thread that is inside [`stoppable`]: waits for some seconds at most, and says whether the condition came to hold.
pub fn wait_until(condition: impl Fn() -> bool) -> bool {
    const PATIENCE: Duration = Duration::from_secs(5);
    let start = Instant::now();
    while !condition() && start.elapsed() < PATIENCE {
        stop_if_exiting();
        thread::sleep(POLL_INTERVAL);
    }
    condition()
}

fn own_place() -> Option<&'static Place> {
    let id = thread_id();
    PLACES.iter().find(|place| place.thread.load(SeqCst) == id)
}

fn must_stop() -> bool {
    has_stopped() && LATE_COMPILERS.load(SeqCst) == 0 && CHECK_DEADLINE.load(SeqCst) != IS_RELEASED
}

fn stop_if_exiting() {
    while let Some(place) = own_place().filter(|_| must_stop()) {
        place.is_stopped.store(true, SeqCst);
        while must_stop() {
            thread::sleep(POLL_INTERVAL);
            let release_if_late = |deadline| (1..process::host_time()).contains(&deadline).then_some(IS_RELEASED);
            _ = CHECK_DEADLINE.fetch_update(SeqCst, SeqCst, release_if_late);
        }
        place.is_stopped.store(false, SeqCst);
    }
}

extern "C" fn begin_exit() {
    if !IS_EXITING.swap(true, SeqCst) {
        stop_compilers();
    }
}

fn stop_compilers() {
    let start = Instant::now();
    signal_until_stopped();
    while start.elapsed() < EXIT_LIMIT && a_stop_held_a_lock() {
        signal_until_stopped();
    }
}

/// If so, the stopped threads have gone on.
fn a_stop_held_a_lock() -> bool {
    let has_stops = PLACES.iter().any(|place| place.is_stopped.load(SeqCst)) && !process::is_forked();
    // An exit from a signal handler may itself have interrupted the driver.
    let Some(check) = CHECK.get().filter(|_| has_stops && !process::notice_exit()) else { return false };
    CHECK_DEADLINE.store(process::host_time() + CHECK_PATIENCE.as_nanos() as u64, SeqCst);
    check();
    CHECK_DEADLINE.swap(0, SeqCst) == IS_RELEASED
}

fn signal_until_stopped() {
    let is_busy = || must_stop() && (LOADING.load(SeqCst) > 0 || PLACES.iter().any(Place::is_running));
    PLACES.iter().for_each(|place| place.misses.store(0, SeqCst));
    if !is_busy() || process::is_forked() {
        return;
    }
    // SAFETY: an all-zero action is valid, and the handler is in a library that is never unloaded.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (stop_here as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(libc::SIGRTMAX(), &action, std::ptr::null_mut());
    }
    let (start, mut loads, mut signals) = (Instant::now(), 0, [0; PLACES.len()]);
    while is_busy() && start.elapsed() < EXIT_LIMIT {
        if std::mem::replace(&mut loads, loaded::loads()) != loads {
            find_compilers();
        }
        // Signals of this kind queue up, and all that waited would find the thread at one spot.
        for (place, sent) in PLACES.iter().zip(&mut signals) {
            let id = place.thread.load(SeqCst);
            if place.is_running() && place.misses.load(SeqCst) >= *sent {
                *sent += 1;
                // SAFETY: the call takes any id, and reaches only this process's threads.
                unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, libc::SIGRTMAX()) };
            }
        }
        thread::sleep(SIGNAL_INTERVAL);
    }
}

fn find_compilers() {
    let files = COMPILER_FILES.get().copied().unwrap_or_default();
    let code = files.iter().flat_map(|start| loaded::code_of_files_named(start)).collect();
    // This takes the dynamic loader's lock, and so waits for a thread that is in the constructors of one of those files.
    // SAFETY: the call only writes the structure.
    unsafe { libc::dladdr(stop_here as *const c_void, &mut std::mem::zeroed()) };
    COMPILER_CODE.store(Box::into_raw(Box::new(code)), SeqCst);
}

extern "C" fn stop_here(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted state, and the list is null or lasts for good.
    let (address, code) = unsafe {
        let address = (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
        (address, COMPILER_CODE.load(SeqCst).as_ref())
    };
    if code.is_some_and(|code| code.iter().any(|range| range.contains(&address))) {
        stop_if_exiting();
    }
    own_place().inspect(|place| _ = place.misses.fetch_add(1, SeqCst));
}
