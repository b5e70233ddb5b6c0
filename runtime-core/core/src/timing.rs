//! Commands whose device times are wanted. Their events are kept until they complete, and looked at only from the
//! program's own calls, so there is no thread to lose in a fork.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;
use urox_abi::*;
use urox_trace::{Command, Record, now, process_id};

use crate::backend::{Backend, Device as _, Event as _};
use crate::base::trace::reporter;
use crate::base::{self, PerBackend};
use crate::objects::{Device, Event};
use crate::{Object, Result, Shared};

/// Up to this many, a wait has them all checked. Past it, only the oldest, until their number doubles.
const FEW: usize = 256;
/// Two clocks drift apart by some microseconds in this many nanoseconds.
const CLOCK_AGE: u64 = 500_000_000;

pub struct Pending<B: Backend> {
    pub event: Shared<Event<B>>,
    pub name: String,
    pub is_kernel: bool,
    pub bytes: u64,
}

struct Clock {
    device: usize,
    /// What turns the device's time into the host's.
    offset: u64,
    read_at: u64,
}

pub struct Commands<B: Backend> {
    pending: VecDeque<Pending<B>>,
    /// Dropped outside the lock: the last event of a context runs the program's deleters, which may call again.
    over: Vec<Pending<B>>,
    left_by_sweep: usize,
    clocks: Vec<Clock>,
    process: u32,
}

/// Whether a new queue is to record times though its owner did not ask.
pub fn wants_times<B: Backend>(device: &Device<B>) -> bool {
    let offered = || crate::Reply::capture(|it| device.inner.info(crate::info::DeviceQuery::QueueProperties(it)));
    reporter().is_some() && offered().is_ok_and(|flags| flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE))
}

impl<B: Backend> Commands<B> {
    pub fn with(act: impl FnOnce(&mut Self)) {
        static COMMANDS: PerBackend = OnceLock::new();
        if reporter().is_none() || crate::process::has_lost_driver() {
            return;
        }
        let new = || Self {
            pending: VecDeque::new(),
            over: Vec::new(),
            left_by_sweep: 0,
            clocks: Vec::new(),
            process: process_id(),
        };
        let mut commands = base::get_or_init(&COMMANDS, || Mutex::new(new())).lock();
        if commands.process != process_id() {
            // They are the parent's to report.
            std::mem::forget(std::mem::replace(&mut *commands, new()));
        }
        act(&mut commands);
        let over = std::mem::take(&mut commands.over);
        drop((commands, over));
    }

    pub fn add(&mut self, pending: Pending<B>) {
        self.pending.push_back(pending);
        if self.pending.len() > self.left_by_sweep * 2 + FEW {
            self.sweep();
        }
    }

    pub fn after_wait(&mut self) {
        if self.pending.len() <= FEW {
            return self.sweep();
        }
        self.over.extend(std::iter::from_fn(|| self.pending.pop_front_if(|it| report_if_over(it, &mut self.clocks))));
        self.left_by_sweep = self.left_by_sweep.min(self.pending.len());
    }

    pub fn sweep(&mut self) {
        for pending in std::mem::take(&mut self.pending) {
            if report_if_over(&pending, &mut self.clocks) {
                self.over.push(pending)
            } else {
                self.pending.push_back(pending)
            }
        }
        self.left_by_sweep = self.pending.len();
    }
}

fn report_if_over<B: Backend>(pending: &Pending<B>, clocks: &mut Vec<Clock>) -> bool {
    let Pending { event, name, is_kernel, bytes } = pending;
    let status = event.inner.status().unwrap_or(UR_EVENT_STATUS_ERROR);
    // A failure is the program's to find, and leaves no times.
    if let (UR_EVENT_STATUS_COMPLETE, Some(queue), Some(reporter)) = (status, event.queue(), reporter())
        && let Ok(Range { start, end }) = host_times(event, &queue.device, clocks)
    {
        let (device, queue) = (&queue.device.label(), queue.handle().addr() as u64);
        let command = Command { name, is_kernel: *is_kernel, bytes: *bytes, device, queue, start, end };
        reporter.send(&Record::Command(command));
    }
    [UR_EVENT_STATUS_COMPLETE, UR_EVENT_STATUS_ERROR].contains(&status)
}

fn host_times<B: Backend>(event: &Event<B>, device: &Object<Device<B>>, clocks: &mut Vec<Clock>) -> Result<Range<u64>> {
    let last = event.inner.times()?;
    let start = event.first.as_ref().map_or(Ok(last.start), |first| first.times().map(|times| times.start))?;
    let address = device.handle().addr();
    clocks.retain(|clock| now() - clock.read_at < CLOCK_AGE);
    let offset = match clocks.iter().find(|clock| clock.device == address) {
        Some(clock) => clock.offset,
        None => {
            let offset = clock_offset(device)?;
            clocks.push(Clock { device: address, offset, read_at: now() });
            offset
        }
    };
    Ok(start.wrapping_add(offset)..last.end.max(start).wrapping_add(offset))
}

/// From the quickest of a few readings, since the device's clock was read at some point during it.
fn clock_offset<B: Backend>(device: &Device<B>) -> Result<u64> {
    let mut best = (u64::MAX, 0);
    for _ in 0..3 {
        let (before, (on_device, _), after) = (now(), device.inner.timestamps()?, now());
        best = best.min((after - before, before.midpoint(after).wrapping_sub(on_device)));
    }
    Ok(best.1)
}
