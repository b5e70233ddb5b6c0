//! Events: a held sync point, and the scheduler that it belongs to.

use std::ops::Range;
use std::sync::Arc;

use urox_core::abi::UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE;
use urox_core::{Error, Result};

use super::clock::Moment;
use super::scheduler::Scheduler;
use super::sync_point::{SyncPoint, SyncRef};
use crate::driver::{Gpu, Handle, Vendor};

pub struct Event<D: Vendor> {
    pub(super) point: SyncRef<D>,
    pub(super) source: Source<D>,
}

pub(super) enum Source<D: Vendor> {
    Command(Arc<Scheduler<D>>),
    /// The pool waits on these, and must leave a queue's failures for the caller's own waits.
    Fence(Arc<Scheduler<D>>),
    Adopted(&'static Gpu<D>),
}

impl<D: Vendor> Event<D> {
    pub fn from_native(gpu: &'static Gpu<D>, native: Handle, owned: bool) -> Self {
        Self { point: SyncRef::new(&Arc::new(SyncPoint::adopt(gpu.api, native, owned))), source: Source::Adopted(gpu) }
    }

    /// Another event for the same command, whose queries leave the queue's failures for the program.
    pub fn for_watching(&self) -> Self {
        let source = self.scheduler().map_or_else(|| Source::Adopted(self.gpu()), |it| Source::Fence(it.clone()));
        Self { point: self.point.clone(), source }
    }

    #[inline]
    pub(super) fn scheduler(&self) -> Option<&Arc<Scheduler<D>>> {
        if let Source::Command(it) | Source::Fence(it) = &self.source { Some(it) } else { None }
    }

    fn gpu(&self) -> &'static Gpu<D> {
        match &self.source {
            Source::Command(scheduler) | Source::Fence(scheduler) => scheduler.streams.gpu,
            Source::Adopted(gpu) => gpu,
        }
    }

    #[inline]
    pub(super) fn is_known_complete(&self) -> bool {
        self.scheduler().is_some_and(|it| it.streams.completed(self.point.stream) >= self.point.position())
    }

    /// A driver event that completes when this does.
    pub fn to_native(&self) -> Result<Handle> {
        self.scheduler().inspect(|scheduler| scheduler.settle(&self.point, false));
        self.point.settled_event(self.gpu().bind()?)
    }

    pub fn is_complete(&self) -> Result<bool> {
        let (stream, position) = (self.point.stream, self.point.position());
        // A fence that met another caller's submission is still in the list.
        if let Source::Fence(scheduler) = &self.source
            && scheduler.streams.submitted(stream) < position
        {
            scheduler.flush_if_exposed(scheduler.pending.lock());
        }
        let query = || match self.scheduler() {
            _ if self.is_known_complete() => Ok(true),
            Some(scheduler) if !self.point.is_recorded() => scheduler.streams.poll(stream, position),
            scheduler => {
                let api = self.gpu().bind()?;
                let is_done = api.event_is_done(self.point.event(api)?)?;
                scheduler.filter(|_| is_done).inspect(|it| it.streams.note_found_complete(stream, position));
                Ok(is_done)
            }
        };
        match (
            query().map_err(|error| self.scheduler().into_iter().fold(error, |error, it| it.blame(error)))?,
            &self.source,
        ) {
            (true, Source::Command(scheduler)) => scheduler.check_for_failure().map(|()| true),
            (is_done, _) => Ok(is_done),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        let wait = || self.gpu().bind().and_then(|api| api.wait_for_event(self.point.settled_event(api)?));
        let Some(scheduler) = self.scheduler() else { return wait() };
        scheduler.streams.wait_for_signal(self.point.stream, self.point.position());
        scheduler.settle(&self.point, true);
        if scheduler.streams.take_owed_wait() || !self.is_known_complete() {
            wait().map_err(|error| scheduler.blame(error))?;
            scheduler.streams.note_completed(self.point.stream, self.point.position());
        }
        if let Source::Command(_) = self.source { scheduler.take_failure(None) } else { Ok(()) }
    }

    pub fn enqueued(&self) -> Result<&Moment<D>> {
        let code = UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE;
        self.point.enqueued.as_ref().ok_or_else(|| Error::new(code, "a native event has no command to time"))
    }

    /// When a profiled command that has been waited for began and ended.
    pub fn span(&self) -> Result<Range<u64>> {
        let (api, enqueued) = (self.gpu().bind()?, self.enqueued()?);
        let (start, end) = (self.point.start.get(api)?, self.point.event(api)?);
        // The stream may be known complete a moment before the event at its end is.
        api.wait_for_event(end)?;
        let started = enqueued.time_of(api, start)?;
        let ended = started + api.elapsed_nanoseconds(start, end)?;
        // The time of enqueuing is an estimate. If it is late, moving the end too could put that past the next one's start.
        Ok(started.max(enqueued.time)..ended.max(enqueued.time + 1))
    }
}
