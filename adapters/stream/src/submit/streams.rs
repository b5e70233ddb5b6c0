//! A scheduler's driver streams, and what any thread may know of them without a lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use urox_core::{Error, Result};

use super::inbox::Inbox;
use super::signal::Signal;
use crate::driver::{Gpu, Handle, Status, Stream, Vendor, create_once};
use crate::host::sync::Padded;
use crate::host::sync::atomic::{AtomicBool, AtomicU64};

/// The most that an out-of-order queue has. Commands that do not depend on each other share one only beyond that.
pub const MOST_STREAMS: usize = if cfg!(test) { 8 } else { 128 };

/// Streams are used in order, and those past this many have graphs only for launches that came one after the other.
pub const BUSIEST_STREAMS: usize = 16;

/// What the streams are made with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Created { priority: i32, joins_default: bool, out_of_order: bool },
    Adopted { stream: Handle, owned: bool },
}

/// Keeps unrelated commands off a stream until it is dropped.
pub struct Loan<'a>(&'a Stream);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.loans.fetch_sub(1, Relaxed);
    }
}

/// A failure of the driver to take a command.
#[derive(Clone)]
pub struct Failure {
    pub error: Error,
    /// The command's position, if nothing else has failed since.
    pub position: Option<u64>,
    pub kernel: Option<Handle>,
}

pub struct StreamSet<D: Vendor> {
    pub gpu: &'static Gpu<D>,
    pub origin: Origin,
    streams: Arc<[Stream]>,
    /// For the busiest streams, if the GPU has them.
    signals: Box<[Signal<D>]>,
    /// How many pending lists have been given to the driver whole.
    pub batches: Padded<AtomicU64>,
    /// The first failure that no caller has been told of.
    pub failure: Inbox<Option<Failure>>,
    /// Set when a query, not a wait, found work complete. Only a wait makes the driver print what kernels wrote.
    owes_a_wait: AtomicBool,
}

impl<D: Vendor> StreamSet<D> {
    pub fn new(gpu: &'static Gpu<D>, origin: Origin) -> Self {
        let count = if let Origin::Created { out_of_order: true, .. } = origin { MOST_STREAMS } else { 1 };
        let streams: Arc<[_]> = (0..count).map(|_| Stream::default()).collect();
        if let Origin::Adopted { stream, .. } = origin {
            _ = streams[0].handle.set(stream);
        }
        gpu.activity.add(&streams);
        let (batches, failure, owes_a_wait) = Default::default();
        let signals = (0..count.min(BUSIEST_STREAMS)).filter(|_| gpu.has_signals).map(|_| Signal::default()).collect();
        Self { gpu, origin, streams, signals, batches, failure, owes_a_wait }
    }

    /// How many streams there may be.
    pub fn capacity(&self) -> usize {
        self.streams.len()
    }

    #[inline]
    pub fn is_open(&self, stream: usize) -> bool {
        self.streams[stream].handle.get().is_some()
    }

    /// Creates the driver's stream, unless it exists. This comes before any command is placed on it.
    #[cold]
    pub fn open(&self, stream: usize) -> Result<()> {
        if let (Origin::Created { priority, joins_default, .. }, false) = (self.origin, self.is_open(stream)) {
            let made = self.gpu.bind()?.create_stream(joins_default, priority)?;
            create_once(&self.streams[stream].handle, made, |surplus| self.gpu.api.destroy_stream(surplus));
        }
        Ok(())
    }

    #[inline]
    pub fn handle(&self, stream: usize) -> Handle {
        *self.streams[stream].handle.get().expect("a stream is opened before it is used")
    }

    pub fn submitted(&self, stream: usize) -> u64 {
        self.streams[stream].submitted.0.load(Acquire)
    }

    #[inline]
    pub fn completed(&self, stream: usize) -> u64 {
        self.streams[stream].completed.load(Acquire)
    }

    #[inline]
    pub fn note_submitted(&self, stream: usize, position: u64) {
        self.streams[stream].submitted.0.store(position, Release);
    }

    pub fn note_completed(&self, stream: usize, position: u64) {
        self.streams[stream].completed.fetch_max(position, AcqRel);
    }

    pub fn note_found_complete(&self, stream: usize, position: u64) {
        // A stream whose waits could end by a signal has nothing to print.
        if self.signal(stream).is_none() {
            self.owes_a_wait.store(true, Relaxed);
        }
        self.note_completed(stream, position);
    }

    /// Whether the next wait must reach the driver even if its work is known to be complete.
    pub fn take_owed_wait(&self) -> bool {
        self.owes_a_wait.load(Relaxed) && self.owes_a_wait.swap(false, Relaxed)
    }

    pub fn set_exposed(&self, is_exposed: bool) {
        self.streams[0].is_exposed.store(is_exposed, Relaxed);
    }

    /// The pending list must be locked.
    pub fn lend(&self, stream: usize) -> Loan<'_> {
        self.streams[stream].loans.fetch_add(1, Relaxed);
        Loan(&self.streams[stream])
    }

    pub fn is_lent(&self, stream: usize) -> bool {
        self.streams[stream].loans.load(Relaxed) > 0
    }

    /// Whether the stream has finished up to `position`, as far as its being idle shows.
    pub fn poll(&self, stream: usize, position: u64) -> Result<bool> {
        let submitted = self.submitted(stream);
        let is_done = submitted >= position && self.gpu.bind()?.stream_is_idle(self.handle(stream))?;
        if is_done {
            self.note_found_complete(stream, submitted);
        }
        Ok(is_done)
    }

    /// Only the driver's wait covers native code's work, and prints what kernels wrote.
    #[inline]
    pub fn signal(&self, stream: usize) -> Option<&Signal<D>> {
        let needs_driver = || self.streams[stream].is_exposed.load(Relaxed) || self.gpu.prints.load(Relaxed);
        self.signals.get(stream).filter(|_| !needs_driver())
    }

    /// Waits briefly for the launch at `position`, if that signals its end. Says whether it has ended.
    #[inline]
    pub fn wait_for_signal(&self, stream: usize, position: u64) -> bool {
        let has_ended = self.signal(stream).is_some_and(|signal| signal.wait(position));
        if has_ended {
            self.note_completed(stream, position);
        }
        has_ended
    }

    /// Waits for the stream, to which `position` has been submitted.
    pub fn finish(&self, stream: usize, position: u64) -> Result<()> {
        if self.wait_for_signal(stream, position) {
            return Ok(());
        }
        match self.gpu.bind().and_then(|api| api.finish_stream(self.handle(stream))) {
            Err(error) if error.native() != Some(Status::DEINITIALIZED.0) => return Err(error),
            _ => self.note_completed(stream, position),
        }
        Ok(())
    }

    #[cold]
    pub fn fail(&self, error: Error, position: Option<u64>, kernel: Option<Handle>) {
        let mut failure = self.failure.lock();
        let position = position.filter(|_| failure.is_none());
        failure.get_or_insert(Failure { error, position, kernel }).position = position;
        self.failure.publish(failure);
    }
}

impl<D: Vendor> Drop for StreamSet<D> {
    fn drop(&mut self) {
        self.gpu.activity.remove(&self.streams);
        if !matches!(self.origin, Origin::Adopted { owned: false, .. }) {
            self.streams.iter().filter_map(|it| it.handle.get()).for_each(|&it| self.gpu.api.destroy_stream(it));
        }
    }
}
