//! The times of profiled commands, however long they wait or run.
//!
//! A command's timestamps have too few bits to tell how often their counter wrapped. So a thread looks at the pending
//! commands a few times in each of the counter's periods, and notes until when each cannot have started or finished.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use smallvec::SmallVec;
use urox_core::{Result, contain, process, unfinished};

use crate::device::Device;
use crate::event::Signal;

const LOOKS_PER_PERIOD: u32 = 4;
/// No command outlasts a counter with a longer period than this.
const LONGEST_COMMAND: Duration = Duration::from_secs(365 * 24 * 3600);

/// What keeps a command from starting.
pub enum Start {
    After(SmallVec<[Arc<Signal>; 2]>),
    /// It is a barrier, which takes no time.
    AtItsEnd,
}

/// All three times are in ticks of the device's timer.
pub struct Timing {
    device: Device,
    signal: Arc<Signal>,
    start: Start,
    submitted: u64,
    not_started: AtomicU64,
    not_finished: AtomicU64,
}

struct Watch {
    pending: Vec<Weak<Timing>>,
    /// How long the thread sleeps, if there is one.
    interval: Option<Duration>,
}

static WATCH: Mutex<Watch> = Mutex::new(Watch { pending: Vec::new(), interval: None });
static IS_EXITING: AtomicBool = AtomicBool::new(false);

impl Timing {
    pub fn new(device: &Device, signal: &Arc<Signal>, start: Start, submitted: u64) -> Arc<Self> {
        let (not_started, not_finished) = (submitted.into(), submitted.into());
        let (device, signal) = (device.clone(), signal.clone());
        let timing = Arc::new(Self { device, signal, start, submitted, not_started, not_finished });
        let period = timing.device.clock.period();
        if period < LONGEST_COMMAND {
            watch(&timing, period / LOOKS_PER_PERIOD);
        }
        timing
    }

    pub fn submit_time(&self) -> u64 {
        self.device.clock.nanoseconds(self.submitted)
    }

    /// In nanoseconds, once the command has finished.
    pub fn times(&self) -> Result<Range<u64>> {
        let (clock, (start, end)) = (&self.device.clock, self.signal.event.ticks()?);
        let started = clock.widen(start, self.not_started.load(Relaxed));
        let ended = clock.widen(end, self.not_finished.load(Relaxed).max(started)).max(started);
        Ok(clock.nanoseconds(started.max(self.submitted))..clock.nanoseconds(ended.max(self.submitted)))
    }

    /// Returns whether the command is still pending.
    fn look(&self) -> Result<bool> {
        let now = self.device.clock.estimate()?;
        let is_held_up = match &self.start {
            Start::After(earlier) => earlier.iter().any(|signal| signal.is_done().is_ok_and(|done| !done)),
            Start::AtItsEnd => true,
        };
        if self.signal.is_done()? {
            return Ok(false);
        }
        self.not_finished.store(now, Relaxed);
        if is_held_up {
            self.not_started.store(now, Relaxed);
        }
        Ok(true)
    }
}

fn watch(timing: &Arc<Timing>, interval: Duration) {
    static AT_EXIT: Once = Once::new();
    extern "C" fn stop() {
        IS_EXITING.store(true, Relaxed);
    }
    AT_EXIT.call_once(|| process::at_exit(stop));

    let mut watch = WATCH.lock();
    unfinished::make_room(&mut watch.pending, |timing| timing.strong_count() == 0);
    watch.pending.push(Arc::downgrade(timing));
    // If no thread can be started, the next command tries again.
    if watch.interval.is_some() || process::spawn_helper(look_until_all_are_done).is_ok() {
        watch.interval = Some(watch.interval.map_or(interval, |shortest| shortest.min(interval)));
    }
}

/// Nothing waits for this thread, and it holds the lock only to move the list, so it cannot hold up the program.
fn look_until_all_are_done() {
    let mut pending: Vec<Weak<Timing>> = Vec::new();
    loop {
        let mut watch = WATCH.lock();
        let Some(interval) = watch.interval.filter(|_| !pending.is_empty() || !watch.pending.is_empty()) else {
            watch.interval = None;
            return;
        };
        drop(watch);
        thread::sleep(interval);
        pending.append(&mut WATCH.lock().pending);
        let look = |timing: Arc<Timing>| contain(|| timing.look()).unwrap_or(false);
        pending.retain(|timing| !IS_EXITING.load(Relaxed) && timing.upgrade().is_some_and(look));
    }
}
