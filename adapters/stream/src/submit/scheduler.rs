//! Flushing a queue's pending commands, waiting for them, and reporting their failures.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Instant;

use smallvec::SmallVec;
use urox_core::{Error, Result};

use super::inbox::Inbox;
use super::pending::Pending;
use super::policy::{Deferral, Route, Worker};
use super::streams::{Failure, Origin, StreamSet};
use super::submitter::Submitter;
use super::sync_point::SyncPoint;
use crate::driver::{Gpu, Handle, Status, Vendor};
use crate::host::sync::{Backoff, Mutex, MutexGuard, Padded};

/// All that stands between one queue and the driver. Events keep it alive, and a later queue may reuse it.
pub struct Scheduler<D: Vendor> {
    pub(super) pending: Inbox<Pending<D>>,
    pub(super) submitter: Padded<Mutex<Submitter<D>>>,
    pub(super) streams: StreamSet<D>,
    /// A hint to the worker that the last deferred command could become a kernel, if a launch followed it.
    pub(super) ends_in_transfer: Padded<AtomicBool>,
}

impl<D: Vendor> Scheduler<D> {
    pub fn new(gpu: &'static Gpu<D>, origin: Origin) -> Arc<Self> {
        let pending = Inbox::<Pending<D>>::default();
        if !gpu.may_defer {
            pending.lock().policy.worker = Worker::Called;
        }
        Arc::new(Self {
            pending,
            submitter: Padded::default(),
            streams: StreamSet::new(gpu, origin),
            ends_in_transfer: Padded::default(),
        })
    }

    pub fn origin(&self) -> Origin {
        self.streams.origin
    }

    /// How many commands it has ever taken.
    pub fn position(&self) -> u64 {
        self.pending.lock().position
    }

    pub fn has_worker(&self) -> bool {
        self.pending.lock().policy.worker == Worker::Present
    }

    /// Shares the first stream with native code. From now on every command is direct, so that such code finds it there.
    pub fn expose(self: &Arc<Self>) -> Result<Handle> {
        self.streams.open(0)?;
        let mut pending = self.pending.lock();
        pending.follow_barrier(&self.streams, 0);
        pending.record_tail(&self.streams, 0);
        pending.exposed = true;
        self.streams.set_exposed(true);
        self.commit(pending, Deferral::Never).map(|()| self.streams.handle(0))
    }

    pub fn is_exposed(&self) -> bool {
        self.pending.lock().exposed
    }

    /// The stream's owner may destroy it after this, so nothing more is recorded on it.
    pub fn end_exposure(&self) {
        self.pending.lock().exposed = false;
        self.streams.set_exposed(false);
    }

    /// Gives the driver all that is pending.
    pub fn flush(self: &Arc<Self>) -> Result<()> {
        self.commit(self.pending.lock(), Deferral::Never)
    }

    /// Sends on its way what has just been written to the list: directly, or by leaving it to the worker.
    #[inline(always)]
    pub(super) fn commit(self: &Arc<Self>, mut pending: MutexGuard<Pending<D>>, deferral: Deferral) -> Result<()> {
        let route = pending.policy.route(deferral, Instant::now);
        // A marker or a flush adds no command, and must not take the last one's failure for its own.
        let position = pending.position;
        let own = (std::mem::replace(&mut pending.committed, position) < position).then_some(position);
        if route == Route::Deferred {
            let (is_full, ends_in_transfer) = (pending.list.is_full(), pending.list.ends_in_small_transfer());
            if self.ends_in_transfer.0.load(Relaxed) != ends_in_transfer {
                self.ends_in_transfer.0.store(ends_in_transfer, Relaxed);
            }
            self.publish(pending);
            if is_full {
                self.submit_until(&|| !self.pending.lock().list.is_full());
            }
            return Ok(());
        }
        // While the submitter is held, no other caller's command can be given this one's failure.
        let submitter = self.submit_all(pending);
        let outcome = self.take_failure(own);
        drop(submitter);
        if route == Route::DirectAndCallWorker {
            self.call_worker();
        }
        outcome
    }

    /// Unlocks the list, and lets the submitter know if it has anything.
    #[inline]
    pub(super) fn publish(&self, pending: MutexGuard<Pending<D>>) {
        if !pending.list.commands.is_empty() {
            self.pending.publish(pending);
        }
    }

    /// Unlocks the list without waiting. An exposed stream has no worker, so its list is flushed if the submitter is free.
    pub(super) fn flush_if_exposed(&self, pending: MutexGuard<Pending<D>>) {
        match pending.exposed.then(|| self.free_submitter()).flatten() {
            Some(mut submitter) => self.submit_list(&mut submitter, pending),
            None => self.publish(pending),
        }
    }

    /// The submitter, if nobody is using it and its last batch is over.
    #[inline(always)]
    fn free_submitter(&self) -> Option<MutexGuard<'_, Submitter<D>>> {
        self.submitter.0.try_lock().filter(|submitter| submitter.is_drained())
    }

    #[inline(always)]
    fn submit_list(&self, submitter: &mut Submitter<D>, mut pending: MutexGuard<Pending<D>>) {
        submitter.take(&mut pending);
        drop(pending);
        while !submitter.is_drained() {
            submitter.step(&self.streams);
        }
    }

    /// Returns once the driver has all of the list, with the submitter if nobody else was using it.
    #[inline(always)]
    pub(super) fn submit_all(&self, pending: MutexGuard<Pending<D>>) -> Option<MutexGuard<'_, Submitter<D>>> {
        if let Some(mut submitter) = self.free_submitter() {
            self.submit_list(&mut submitter, pending);
            return Some(submitter);
        }
        let batches = pending.batches + u64::from(!pending.list.commands.is_empty());
        self.publish(pending);
        self.submit_until(&|| self.streams.batches.0.load(Acquire) >= batches);
        None
    }

    /// Takes the pending list if the submitter is drained, and makes one submission. Returns how many commands it took,
    /// or `None` if there was nothing to submit.
    #[inline(never)]
    pub(super) fn advance(&self, submitter: &mut Submitter<D>) -> Option<usize> {
        let taken = if submitter.is_drained() { submitter.take(&mut *self.pending.collect()?) } else { 0 };
        (!submitter.is_drained()).then(|| submitter.step(&self.streams)).map(|()| taken)
    }

    /// Submits, or waits while another thread does, until `done`. It never waits for commands past that point.
    fn submit_until(&self, done: &dyn Fn() -> bool) {
        let mut backoff = Backoff::default();
        while !done() {
            if self.submitter.0.try_lock().and_then(|mut submitter| self.advance(&mut submitter)).is_none() {
                backoff.pause();
            }
        }
    }

    /// Returns once the point is recorded, or is known to be complete.
    pub(super) fn settle(&self, point: &SyncPoint<D>, for_a_wait: bool) {
        let is_complete = || point.enqueued.is_none() && self.streams.completed(point.stream) >= point.position();
        let is_settled = || point.is_recorded() || is_complete();
        if for_a_wait || !is_settled() {
            let mut pending = self.pending.lock();
            pending.record(&self.streams, point);
            if for_a_wait {
                pending.policy.note_wait();
            }
            self.publish(pending);
            self.submit_until(&is_settled);
        }
    }

    /// Each busy stream, with its last position.
    fn ends(&self, for_a_wait: bool) -> SmallVec<[(usize, u64); 16]> {
        let mut pending = self.pending.lock();
        if for_a_wait {
            pending.policy.note_wait();
        }
        pending.busy_streams(&self.streams).map(|stream| (stream, pending.last(stream))).collect()
    }

    pub fn is_idle(&self) -> Result<bool> {
        self.ends(false).into_iter().try_fold(true, |idle, (stream, end)| Ok(idle && self.streams.poll(stream, end)?))
    }

    pub fn finish(&self) -> Result<()> {
        let mut ends = self.ends(true);
        if self.streams.take_owed_wait() && ends.is_empty() {
            ends.push((0, 0));
        }
        self.submit_until(&|| ends.iter().all(|&(stream, end)| self.streams.submitted(stream) >= end));
        let finished = ends.iter().try_for_each(|&(stream, end)| self.streams.finish(stream, end));
        finished.map_err(|error| self.blame(error)).and(self.take_failure(None))
    }

    /// Only a failure of the caller's `own` command, and of nothing else, allows it another try.
    #[inline]
    pub(super) fn take_failure(&self, own: Option<u64>) -> Result<()> {
        match self.streams.failure.collect().and_then(|mut it| it.take()) {
            None => Ok(()),
            Some(failure) if own.is_some() && failure.position == own => Err(self.blame(failure.error)),
            Some(failure) => Err(self.belated(failure)),
        }
    }

    /// Tells someone who relies on this queue's work of a failure, and leaves it for the queue's own next wait.
    #[inline]
    pub(super) fn check_for_failure(&self) -> Result<()> {
        let failure = self.streams.failure.has_news().then(|| self.streams.failure.lock().clone()).flatten();
        failure.map_or(Ok(()), |failure| Err(self.belated(failure)))
    }

    #[cold]
    fn belated(&self, Failure { mut error, kernel, .. }: Failure) -> Error {
        if let Some(kernel) = kernel {
            error = error.context(format_args!("kernel {} did not start", self.streams.gpu.function_name(kernel)));
        }
        self.blame(error).belated()
    }

    /// Adds the kernels that were unfinished, since the driver does not say which one a fault came from.
    #[cold]
    pub(super) fn blame(&self, error: Error) -> Error {
        if !error.native().is_some_and(Status::is_fault) {
            return error;
        }
        let recent = self.pending.lock().recent.clone();
        let unfinished = recent.iter().filter(|&&(_, stream, position)| position > self.streams.completed(stream));
        let names: Vec<_> = unfinished.map(|entry| self.streams.gpu.function_name(entry.0)).collect();
        match &names[..] {
            [] => error,
            [name] => error.context(format_args!("while kernel {name} was pending")),
            _ => error.context(format_args!("while kernels {} were pending", names.join(", "))),
        }
    }
}
