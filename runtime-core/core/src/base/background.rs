//! Threads for compiling what the program is not waiting for.
//!
//! An exit neither waits for a compiler nor lets it go on: it would fault once its library's destructors had run. So the
//! exit stops the thread where it is, at a moment when it holds no lock of the C library's or the driver's.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{contain, loaded, process};

const MOST_THREADS: usize = 8;
/// A crew refuses jobs once they have taken this long, and a quarter of the process's life besides.
const ALLOWANCE: Duration = Duration::from_secs(20);
/// How long an exit tries to stop the threads.
const EXIT_LIMIT: Duration = Duration::from_millis(250);

type Job = Box<dyn FnOnce() + Send>;

/// Threads that take one kind of job, and end when there is none.
pub struct Crew {
    /// It has a thread for each this many cores, up to [`MOST_THREADS`], and at least one.
    cores_for_each: usize,
    niceness: i32,
    jobs: Mutex<Jobs>,
}

struct Jobs {
    waiting: VecDeque<Job>,
    threads: usize,
    spent: Duration,
}

/// For what the program can do without.
pub static AT_LEISURE: Crew = Crew::new(4, 19);
/// For what it may soon wait for, and which therefore must not be starved.
pub static AHEAD: Crew = Crew::new(2, 0);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The id of each thread that is running a compiler, or zero.
static COMPILING: [AtomicI32; 2 * MOST_THREADS] = [const { AtomicI32::new(0) }; _];
static COMPILER_FILES: OnceLock<&[&str]> = OnceLock::new();
/// The machine code of those files, for the signal handler. It is never freed.
static COMPILER_CODE: AtomicPtr<Vec<Range<usize>>> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    static IS_BACKGROUND: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

pub fn is_this_thread() -> bool {
    IS_BACKGROUND.get()
}

impl Crew {
    const fn new(cores_for_each: usize, niceness: i32) -> Self {
        let jobs = Mutex::new(Jobs { waiting: VecDeque::new(), threads: 0, spent: Duration::ZERO });
        Self { cores_for_each, niceness, jobs }
    }

    fn jobs(&self) -> MutexGuard<'_, Jobs> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `job` later. It may never run, and then is dropped.
    pub fn run(&'static self, job: impl FnOnce() + Send + 'static) {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let most_threads = (process::usable_cores() / self.cores_for_each).clamp(1, MOST_THREADS);
        let mut jobs = self.jobs();
        if jobs.spent > ALLOWANCE + START.elapsed() / 4 || IS_EXITING.load(SeqCst) {
            return;
        }
        jobs.waiting.push_back(Box::new(job));
        if jobs.threads < most_threads && process::spawn_helper(|| self.serve()).is_ok() {
            jobs.threads += 1;
        }
    }

    fn serve(&self) {
        IS_BACKGROUND.set(true);
        // SAFETY: the set is written before it is read. On Linux, niceness is each thread's own.
        unsafe {
            libc::nice(self.niceness);
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGRTMAX());
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        }
        let mut took = Duration::ZERO;
        loop {
            let mut jobs = self.jobs();
            jobs.spent += took;
            let Some(job) = jobs.waiting.pop_front().filter(|_| !IS_EXITING.load(SeqCst)) else {
                return jobs.threads -= 1;
            };
            drop(jobs);
            let start = Instant::now();
            let run = || {
                job();
                Ok(())
            };
            _ = contain(run).inspect_err(|error| tracing::error!("{error}"));
            took = start.elapsed();
        }
    }
}

/// Called on the program's threads before any job is.
///
/// A compiler registers destructors as it goes, and those run before any earlier exit handler. But the destructors of the
/// exiting thread's own variables run before them all.
pub fn prepare_for_exit() {
    struct OnExit;
    impl Drop for OnExit {
        fn drop(&mut self) {
            stop_compilers();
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

/// glibc 2.28 has no `gettid`, and a signal handler cannot use a copy that is kept in the thread's own storage.
fn thread_id() -> i32 {
    // SAFETY: this call takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// This thread's place in [`COMPILING`].
struct Compiling(Option<&'static AtomicI32>);

impl Compiling {
    fn begin() -> Self {
        let id = thread_id();
        let place = Self(COMPILING.iter().find(|it| it.compare_exchange(0, id, SeqCst, SeqCst).is_ok()));
        if IS_EXITING.load(SeqCst) {
            drop(place);
            stop_for_good();
        }
        place
    }
}

impl Drop for Compiling {
    fn drop(&mut self) {
        self.0.inspect(|place| place.store(0, SeqCst));
    }
}

fn stop_for_good() -> ! {
    loop {
        thread::sleep(Duration::MAX);
    }
}

/// Runs a compiler, whose code is in the libraries whose names start with one of `files`.
pub fn stoppable<T>(files: &'static [&'static str], compile: impl FnOnce() -> T) -> T {
    if !is_this_thread() {
        return compile();
    }
    COMPILER_FILES.get_or_init(|| files);
    // For an exit from another thread than the first.
    process::at_exit(stop_compilers);
    let _place = Compiling::begin();
    compile()
}

/// For a thread that is inside [`stoppable`]: waits for some seconds at most, and says whether the condition came to hold.
pub fn wait_until(condition: impl Fn() -> bool) -> bool {
    const PATIENCE: Duration = Duration::from_secs(5);
    let start = Instant::now();
    while !condition() && start.elapsed() < PATIENCE {
        if IS_EXITING.load(SeqCst) {
            stop_if_compiling();
        }
        thread::sleep(Duration::from_millis(1));
    }
    condition()
}

fn stop_if_compiling() {
    let id = thread_id();
    if COMPILING.iter().any(|it| it.compare_exchange(id, 0, SeqCst, SeqCst).is_ok()) {
        stop_for_good();
    }
}

extern "C" fn stop_compilers() {
    let running = || COMPILING.iter().map(|it| it.load(SeqCst)).filter(|&id| id != 0);
    if IS_EXITING.swap(true, SeqCst) || running().next().is_none() || process::is_forked() {
        return;
    }
    let (start, mut loads) = (Instant::now(), 0);
    // SAFETY: an all-zero action is valid, and the handler is in a library that is never unloaded.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (stop_here as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(libc::SIGRTMAX(), &action, std::ptr::null_mut());
    }
    while running().next().is_some() && start.elapsed() < EXIT_LIMIT {
        // This takes the dynamic loader's lock, and so waits for a thread that is in a compiler's constructors.
        // SAFETY: the call only writes the structure.
        unsafe { libc::dladdr(stop_here as *const c_void, &mut std::mem::zeroed()) };
        if std::mem::replace(&mut loads, loaded::loads()) != loads {
            let files = COMPILER_FILES.get().copied().unwrap_or_default();
            let code = files.iter().flat_map(|start| loaded::code_of_files_named(start)).collect();
            COMPILER_CODE.store(Box::into_raw(Box::new(code)), SeqCst);
        }
        // SAFETY: the call takes any id, and reaches only this process's threads.
        running().for_each(|id| _ = unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, libc::SIGRTMAX()) });
        thread::sleep(Duration::from_micros(50));
    }
}

extern "C" fn stop_here(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted state, and the list is null or lasts for good.
    let (place, code) = unsafe {
        let place = (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
        (place, COMPILER_CODE.load(SeqCst).as_ref())
    };
    if code.is_some_and(|code| code.iter().any(|range| range.contains(&place))) {
        stop_if_compiling();
    }
}
