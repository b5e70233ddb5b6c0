//! Keeps a queue busy for a known time, so that a missing dependency shows on a device of any speed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use urox_abi::*;

use super::api::{urEventWait, urQueueFlush};
use super::*;
use crate::case::{Checked, require};

/// Long enough for the few calls that a case makes behind a hold.
pub const BRIEFLY: Duration = Duration::from_millis(12);

/// A kernel that spins until a timer, or the end of the case, releases it.
pub struct Hold<'a> {
    pub event: Event,
    timer: Timer,
    words: Memory<'a>,
}

struct Timer {
    cancel: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Timer {
    fn fire_now(&mut self) {
        self.cancel = None;
        if let Some(thread) = self.thread.take() {
            thread.join().expect("the timer does not panic");
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.fire_now();
    }
}

impl Scope {
    /// Host memory that the host may read and write while a kernel does.
    pub fn live_words(&self, count: usize) -> Checked<Memory<'_>> {
        static SHOWN: OnceLock<Checked> = OnceLock::new();
        // Many devices can do this without claiming it.
        self.needs_flag(UR_DEVICE_INFO_USM_HOST_SUPPORT, UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS.0)
            .or_else(|_| SHOWN.get_or_init(|| self.shares_live_memory()).clone())?;
        self.memory_of(Kind::Host, &vec![0u32; count])
    }

    fn shares_live_memory(&self) -> Checked {
        let queue = self.queue()?;
        let mut hold = self.start_hold(self.memory_of(Kind::Host, &[0u32; 3])?, &queue, PATIENCE * 2)?;
        urQueueFlush(*queue).ok()?;
        let seen_by_host = eventually("the kernel starts", || Ok(hold.words.live_word(2) == 1)).is_ok();
        hold.release();
        queue.finish()?;
        require(seen_by_host && hold.words.live_word(1) == 1, "the host and a running kernel cannot share host USM")
    }

    #[track_caller]
    pub fn hold(&self, queue: &Queue) -> Checked<Hold<'_>> {
        self.hold_for(queue, BRIEFLY)
    }

    /// A driver may stall the first load of a kernel behind a running one. That only lengthens a brief hold, but a
    /// case that must outrun a long one runs each of its kernels once beforehand.
    #[track_caller]
    pub fn hold_for(&self, queue: &Queue, time: Duration) -> Checked<Hold<'_>> {
        self.start_hold(self.live_words(3)?, queue, time)
    }

    #[track_caller]
    fn start_hold<'a>(&self, words: Memory<'a>, queue: &Queue, time: Duration) -> Checked<Hold<'a>> {
        let spin = self.kernel(c"spin")?;
        // The kernel gives up in case it never sees the flag, but only long after the timer, even in an interpreter.
        let is_cpu = self.device.get::<ur_device_type_t>(UR_DEVICE_INFO_TYPE)? == UR_DEVICE_TYPE_CPU;
        let runs_natively = is_cpu || self.backend == UR_BACKEND_LEVEL_ZERO;
        let turns: u64 = if runs_natively { 1 << 35 } else { 1 << 29 };

        let (cancel, cancelled) = mpsc::channel();
        let flag = Borrowed(words.start());
        let thread = thread::spawn(move || {
            let _ = cancelled.recv_timeout(time);
            with_live_word(flag, |flag| flag.store(1, SeqCst));
        });
        let timer = Timer { cancel: Some(cancel), thread: Some(thread) };
        let event = queue.launch_after(&[], &spin, 1, &[words.argument(), value(turns)])?;
        Ok(Hold { event, timer, words })
    }
}

impl Hold<'_> {
    pub fn is_released(&self) -> bool {
        self.words.live_word(0) != 0
    }

    pub fn release(&mut self) {
        self.timer.fire_now();
    }

    /// Checks that something which has just ended did wait for the held kernel.
    #[track_caller]
    pub fn was_awaited_by(&self, what: &str) -> Checked {
        ensure!(self.words.live_word(1) != 0, "{what} ended while a kernel that it must follow was still running")
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.release();
        // The kernel must end before its flag is freed. The case has judged whatever it wanted to of this wait.
        let _ = urEventWait(1, &*self.event);
    }
}

impl Memory<'_> {
    /// Reads a word of [`Scope::live_words`].
    pub fn live_word(&self, index: usize) -> u32 {
        with_live_word(Borrowed(self.at(index * 4)), |word| word.load(SeqCst))
    }
}
