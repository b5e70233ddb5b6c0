//! Placing a command: its stream, its dependencies and its event. Every command begins and ends here.

use std::sync::Arc;

use urox_core::Result;

use super::clock::Moment;
use super::command::Op;
use super::event::{Event, Source};
use super::pending::{Choice, Pending};
use super::policy::Deferral;
use super::scheduler::Scheduler;
use super::sync_point::SyncRef;
use crate::driver::{Arguments, Bound, Handle, Vendor};
use crate::host::sync::MutexGuard;

/// The events that a command follows.
pub trait WaitList<'a, D: Vendor>: Iterator<Item = &'a Event<D>> + Clone {}

impl<'a, D: Vendor, W: Iterator<Item = &'a Event<D>> + Clone> WaitList<'a, D> for W {}

/// What a caller asks of any command.
pub struct Request<W, D: Vendor> {
    /// `None` if there are no dependencies.
    pub waits: Option<W>,
    pub want_event: bool,
    /// Choosing a stream may poll the driver for an idle one, which would cost a launch too much.
    pub is_launch: bool,
    /// The time of the call, if the command is profiled.
    pub enqueued: Option<Moment<D>>,
}

/// Whether a call that put work on a stream itself waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    /// It returns, and a burst goes on, as between a program's launches and its library's.
    Continue,
    Return,
    Finish,
}

/// A command that has its stream, with the pending list locked.
struct Slot<'a, D: Vendor> {
    scheduler: &'a Arc<Scheduler<D>>,
    pending: MutexGuard<'a, Pending<D>>,
    stream: usize,
    want_event: bool,
    timing: Option<SyncRef<D>>,
    /// Queues that wait for each other submit in lockstep, where a worker only adds hand-overs.
    crosses_queues: bool,
}

impl<D: Vendor> Scheduler<D> {
    /// Submits one command. `make` gives what it does, having appended any arguments that it has.
    #[inline(always)]
    pub fn submit<'w>(
        self: &Arc<Self>,
        request: Request<impl WaitList<'w, D>, D>,
        deferral: Deferral,
        make: impl FnOnce(&mut Arguments) -> Op<D>,
    ) -> Result<Option<Event<D>>> {
        let mut slot = self.begin(request, false)?;
        let op = make(&mut slot.pending.list.arguments);
        slot.pending.push(&self.streams, slot.stream, op);
        slot.end(deferral)
    }

    /// Submits a command that does nothing. With no dependencies, it follows all earlier commands.
    pub fn submit_marker<'w>(
        self: &Arc<Self>,
        request: Request<impl WaitList<'w, D>, D>,
        is_barrier: bool,
    ) -> Result<Option<Event<D>>> {
        let after_all = request.waits.is_none();
        let mut slot = self.begin(request, after_all)?;
        if is_barrier && self.streams.capacity() > 1 {
            slot.pending.set_barrier(&self.streams, slot.stream);
        } else if slot.pending.exposed {
            slot.pending.push(&self.streams, slot.stream, Op::Nothing);
        }
        // With nothing of its own on the stream, a marker shares the sync point of the command before it.
        slot.end(Deferral::Allowed)
    }

    /// Submits as one command what `issue` puts on a stream itself. That may block, and no lock is held meanwhile.
    ///
    /// `kernels` are those that the work runs, for a fault to name.
    pub fn submit_with<'w>(
        self: &Arc<Self>,
        request: Request<impl WaitList<'w, D>, D>,
        kernels: &[Handle],
        issue: impl FnOnce(Bound<D>, Handle) -> Result<Then>,
    ) -> Result<Option<Event<D>>> {
        let (streams, mut slot) = (&self.streams, self.begin(request, false)?);
        let (stream, loan) = (slot.stream, streams.lend(slot.stream));
        // This has an earlier event recorded ahead of the work, and shows the stream as busy meanwhile.
        slot.pending.push(streams, stream, Op::Nothing);
        kernels.iter().for_each(|&kernel| slot.pending.note_launch(kernel, stream));
        self.commit(slot.pending, Deferral::Aside)?;
        let issued = streams.gpu.bind().and_then(|api| issue(api, streams.handle(stream)));
        (slot.pending, slot.crosses_queues) = (self.pending.lock(), false);
        drop(loan);
        // Even a call that failed may have left work on the stream.
        slot.pending.push(streams, stream, Op::Nothing);
        let deferral = if matches!(issued, Ok(Then::Continue)) { Deferral::Aside } else { Deferral::Never };
        let (position, event) = (slot.pending.position, slot.end(deferral));
        let (then, event) = (issued.map_err(|error| self.blame(error))?, event?);
        if then == Then::Finish {
            streams.finish(stream, position).map_err(|error| self.blame(error))?;
        }
        Ok(event)
    }

    /// Adds an event for the end of each stream that may be busy.
    pub fn fence(self: &Arc<Self>, events: &mut Vec<Event<D>>) {
        let mut pending = self.pending.lock();
        for stream in pending.busy_streams(&self.streams) {
            events.push(Event { point: pending.hold_end(&self.streams, stream), source: Source::Fence(self.clone()) });
        }
        if pending.exposed {
            pending.record_tail(&self.streams, 0);
        }
        self.flush_if_exposed(pending);
    }

    fn owns(&self, event: &Event<D>) -> bool {
        event.scheduler().is_some_and(|other| std::ptr::eq(&**other, self))
    }

    /// Gives a command its stream, and writes down all that must come before it there.
    #[inline(always)]
    fn begin<'w>(self: &Arc<Self>, request: Request<impl WaitList<'w, D>, D>, after_all: bool) -> Result<Slot<'_, D>> {
        let Request { waits, want_event, is_launch, enqueued } = request;
        let (mut pending, stream, crosses_queues) =
            if waits.is_none() && self.streams.capacity() == 1 && self.streams.is_open(0) {
                (self.pending.lock(), 0, false)
            } else {
                self.place(waits.into_iter().flatten(), after_all, is_launch)?
            };
        let timing = enqueued.map(|enqueued| pending.start_timing(&self.streams, stream, enqueued));
        Ok(Slot { scheduler: self, pending, stream, want_event, timing, crosses_queues })
    }

    /// Returns the locked list, the command's stream, and whether it waits for another queue.
    #[inline(never)]
    fn place<'w>(
        &self,
        waits: impl WaitList<'w, D>,
        after_all: bool,
        is_launch: bool,
    ) -> Result<(MutexGuard<'_, Pending<D>>, usize, bool)> {
        let (streams, waits) = (&self.streams, waits.filter(|event| !event.is_known_complete()));
        let foreign = waits.clone().filter(|event| !self.owns(event));
        let own = waits.filter(|event| self.owns(event)).map(|event| &event.point);
        let mut crosses_queues = false;
        for event in foreign.clone() {
            crosses_queues = true;
            if let Some(other) = event.scheduler() {
                other.settle(&event.point, false);
                other.check_for_failure()?;
            }
        }
        let (has_choice, mut questions) = (streams.capacity() > 1 && !after_all, (!is_launch).then_some(0));
        let (mut pending, stream) = loop {
            let mut pending = self.pending.lock();
            match if has_choice { pending.choose_stream(streams, own.clone(), questions) } else { Choice::Stream(0) } {
                Choice::Stream(stream) if streams.is_open(stream) => break (pending, stream),
                Choice::Stream(stream) => {
                    drop(pending);
                    streams.open(stream)?;
                }
                Choice::Ask(stream, position) => {
                    drop(pending);
                    streams.poll(stream, position).map_err(|error| self.blame(error))?;
                    questions = questions.map(|asked| asked + 1);
                }
            }
        };
        if streams.capacity() > 1 {
            pending.follow_barrier(streams, stream);
            own.for_each(|point| pending.follow(streams, stream, point));
            if after_all {
                pending.follow_all_streams(streams, stream);
            }
        }
        if crosses_queues {
            foreign.for_each(|event| pending.push(streams, stream, Op::Wait(event.point.clone())));
        }
        Ok((pending, stream, crosses_queues))
    }
}

impl<D: Vendor> Slot<'_, D> {
    /// Makes the command's event, and commits it.
    #[inline(always)]
    fn end(self, deferral: Deferral) -> Result<Option<Event<D>>> {
        let Self { scheduler, mut pending, stream, want_event, timing, crosses_queues } = self;
        let timing = timing.inspect(|timing| pending.end_timing(timing));
        let point = timing.or_else(|| want_event.then(|| pending.hold_tail(&scheduler.streams, stream)));
        // Native code may add work to an exposed stream, which a later record would take in.
        // After a wait for another queue, or a command that is direct this time, someone is about to wait for the event.
        let must_be_direct = pending.exposed || crosses_queues;
        if must_be_direct || deferral == Deferral::NotThisTime {
            pending.record_tail(&scheduler.streams, stream);
        }
        scheduler.commit(pending, if must_be_direct { Deferral::Never } else { deferral })?;
        Ok(point.map(|point| Event { point, source: Source::Command(scheduler.clone()) }))
    }
}
