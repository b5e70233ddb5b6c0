//! Threads for compiling what the program is not waiting for.

mod exit;

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use self::exit::{check_stops_with, has_stopped, prepare_for_exit, stoppable, wait_until};
use crate::{contain, process};

const MOST_THREADS: usize = 8;
/// A crew refuses jobs once they have taken this long, and a quarter of the process's life besides.
const ALLOWANCE: Duration = Duration::from_secs(20);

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
pub static AT_LEISURE: Crew = Crew::new(2, 19);
/// For what only a later run can use. It has an allowance of its own, so that it cannot use up the other's.
pub static FOR_LATER_RUNS: Crew = Crew::new(4, 19);
/// For what it may soon wait for, and which therefore must not be starved.
pub static AHEAD: Crew = Crew::new(2, 0);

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
        self.add(Box::new(move || {
            self.give_way();
            job();
        }));
    }

    /// Likewise, once `load` has loaded the job's compiler. That holds the dynamic loader's lock, which the program may need
    /// too, so a new thread does it before it can be starved.
    pub fn run_after(&'static self, load: impl FnOnce() + Send + 'static, job: impl FnOnce() + Send + 'static) {
        self.add(Box::new(move || {
            exit::load_compiler(load);
            self.give_way();
            job();
        }));
    }

    #[allow(unsafe_code)]
    fn give_way(&self) {
        // SAFETY: it takes no pointers. On Linux, niceness is each thread's own, and stops at 19.
        unsafe { libc::nice(self.niceness) };
    }

    fn add(&'static self, job: Job) {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let most_threads = (process::usable_cores() / self.cores_for_each).clamp(1, MOST_THREADS);
        let mut jobs = self.jobs();
        if jobs.spent > ALLOWANCE + START.elapsed() / 4 || has_stopped() {
            return;
        }
        jobs.waiting.push_back(job);
        if jobs.threads < most_threads && process::spawn_helper(|| self.serve()).is_ok() {
            jobs.threads += 1;
        }
    }

    fn serve(&self) {
        IS_BACKGROUND.set(true);
        exit::allow_stopping();
        let mut took = Duration::ZERO;
        loop {
            let mut jobs = self.jobs();
            jobs.spent += took;
            let Some(job) = jobs.waiting.pop_front().filter(|_| !has_stopped()) else {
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
