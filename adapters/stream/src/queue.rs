//! Queues: each command's dependencies, lane and event.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;
use urox_core::abi::*;
use urox_core::backend::{self, Command};
use urox_core::{Result, Waits};

use crate::channel::backlog::{Action, Arguments, Dispatch};
use crate::channel::handover::Guard;
use crate::channel::intake::Intake;
use crate::channel::mark::Hold;
use crate::channel::outlet::Outlet;
use crate::channel::{Channel, Origin, Urgency};
use crate::context::Context;
use crate::driver::{Driver, Handle};
use crate::event::{Event, Source};
use crate::{Device, Gpu, Streams};

/// How many released queues' streams and graphs a GPU keeps for new ones.
const IDLE_CHANNELS: usize = 32;
/// It keeps more of those that have taken so few steps that they hold little but their stream.
const LIGHT_IDLE_CHANNELS: usize = 1024;
const LIGHT_STEPS: u64 = 64;

pub struct Queue<D: Driver> {
    pub(crate) channel: Arc<Channel<D>>,
    out_of_order: bool,
    profiled: bool,
    /// Whether all of the context's device memory is this GPU's, so that a kernel may stand in for a copy.
    pub(crate) sole_gpu: bool,
    /// Whether a wait has failed, so that releasing the queue need not say so again.
    told_of_failure: AtomicBool,
}

/// A command's wait list, and whether its caller wants an event.
pub(crate) type Order<'a, D> = (Waits<'a, Streams<D>>, bool);
pub(crate) type Enqueued<D> = Result<Option<Event<D>>>;

/// Whether a call that put work on a stream waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Then {
    Return,
    Finish,
}

/// Where a command goes on an out-of-order queue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    AnyLane,
    /// The lane whose stream is the queue's native handle, so that native work follows a barrier.
    FirstLane,
    /// The first lane too, after all earlier commands.
    AfterAll,
}

/// A command that has its lane, with the intake locked.
pub(crate) struct Slot<'a, D: Driver> {
    queue: &'a Queue<D>,
    intake: Guard<'a, Intake<D>>,
    lane: usize,
    want_event: bool,
    timing: Option<Hold<D>>,
    /// Queues that wait for each other submit in lockstep, where a helper only adds hand-overs.
    crosses_queues: bool,
}

impl<D: Driver> Queue<D> {
    fn wrap(context: &Context<D>, channel: Arc<Channel<D>>, flags: ur_queue_flags_t) -> Self {
        let is_adopted = matches!(channel.origin, Origin::Adopted { .. });
        Self {
            channel,
            out_of_order: flags.has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE) && !is_adopted,
            profiled: flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE),
            sole_gpu: context.gpus.len() == 1,
            told_of_failure: AtomicBool::new(false),
        }
    }

    pub(crate) fn gpu(&self) -> &'static Gpu<D> {
        self.channel.gpu
    }

    fn is_own(&self, event: &Event<D>) -> bool {
        event.channel().is_some_and(|other| Arc::ptr_eq(other, &self.channel))
    }

    /// Whether a command has to wait for this event of another queue.
    fn is_foreign(&self, event: &Event<D>) -> bool {
        !self.is_own(event) && !event.is_known_complete()
    }

    /// Gives a command its lane, behind its dependencies within this queue.
    #[inline(always)]
    fn open(&self, (waits, want_event): Order<D>, placement: Placement) -> Result<Slot<'_, D>> {
        let crosses_queues = !waits.is_empty() && self.realize_foreign(waits)?;
        let mut intake = self.channel.intake();
        let lane = if self.out_of_order { self.place(&mut intake, waits, placement) } else { 0 };
        Ok(Slot { queue: self, intake, lane, want_event, timing: None, crosses_queues })
    }

    /// Has other queues record the events that a command waits for, and says whether there are any.
    fn realize_foreign(&self, waits: Waits<Streams<D>>) -> Result<bool> {
        let mut found = false;
        for event in waits.iter().filter(|event| self.is_foreign(event)) {
            found = true;
            if let Some(other) = event.channel() {
                other.realize(&event.mark, false);
                other.check_for_failure()?;
            }
        }
        Ok(found)
    }

    #[inline(never)]
    fn place(&self, intake: &mut Intake<D>, waits: Waits<Streams<D>>, placement: Placement) -> usize {
        let channel = &self.channel;
        let own = waits.iter().filter(|event| self.is_own(event) && !event.is_known_complete());
        let own = own.map(|event| &event.mark);
        let lane = if placement == Placement::AnyLane { intake.choose_lane(channel, own.clone()) } else { 0 };
        intake.follow_barrier(channel, lane);
        own.for_each(|mark| intake.follow(channel, lane, mark));
        if placement == Placement::AfterAll {
            intake.follow_all_lanes(channel, lane);
        }
        lane
    }

    /// Writes down all that comes before a command's own action.
    #[inline(never)]
    fn begin(&self, order: Order<D>, placement: Placement, timed: bool) -> Result<Slot<'_, D>> {
        let enqueued = (timed && order.1).then(|| self.gpu().clock.now(self.gpu())).transpose()?;
        let mut slot = self.open(order, placement)?;
        slot.follow_foreign(order.0);
        slot.timing = enqueued.map(|enqueued| slot.intake.start_timing(&self.channel, slot.lane, enqueued));
        Ok(slot)
    }

    /// `make` gives the command's action, having written any arguments that it has.
    #[inline(always)]
    fn submit(&self, order: Order<D>, urgency: Urgency, make: impl FnOnce(&mut Arguments) -> Action<D>) -> Enqueued<D> {
        let mut slot;
        if self.profiled && order.1 {
            slot = self.begin(order, Placement::AnyLane, true)?;
        } else {
            slot = self.open(order, Placement::AnyLane)?;
            let (urgency, records_at_once) = slot.haste(urgency);
            if let Some(outlet) = self.channel.clear_way(&mut slot.intake, urgency) {
                return slot.pass_through(outlet, order.0, records_at_once, make);
            }
            slot.follow_foreign(order.0);
        }
        let action = make(&mut slot.intake.backlog.arguments);
        slot.end(action, urgency)
    }

    #[inline]
    pub(crate) fn launch(
        &self,
        order: Order<D>,
        dispatch: Dispatch,
        urgency: Urgency,
        write_arguments: impl FnOnce(&mut Arguments),
    ) -> Enqueued<D> {
        self.submit(
            order,
            urgency,
            #[inline(always)]
            |arguments| {
                let start = arguments.0.len();
                write_arguments(arguments);
                Action::Launch { dispatch, arguments: start..arguments.0.len() }
            },
        )
    }

    pub(crate) fn push(&self, order: Order<D>, action: Action<D>) -> Enqueued<D> {
        self.push_with(order, action, Urgency::No)
    }

    #[inline(never)]
    pub(crate) fn push_with(&self, order: Order<D>, action: Action<D>, urgency: Urgency) -> Enqueued<D> {
        self.submit(order, urgency, |_| action)
    }

    /// Lets `issue` put work on a stream itself. It may block, and holds no lock meanwhile.
    pub(crate) fn on_stream(&self, order: Order<D>, issue: impl FnOnce(Handle) -> Result<Then>) -> Enqueued<D> {
        self.on_stream_with_kernels(order, &[], issue)
    }

    /// For work that runs `kernels`, which a fault is to name.
    pub(crate) fn on_stream_with_kernels(
        &self,
        order: Order<D>,
        kernels: &[Handle],
        issue: impl FnOnce(Handle) -> Result<Then>,
    ) -> Enqueued<D> {
        let channel = &self.channel;
        let Slot { mut intake, lane, want_event, timing, .. } = self.begin(order, Placement::AnyLane, self.profiled)?;
        let _visit = self.out_of_order.then(|| channel.visit(lane));
        // This has an earlier event recorded ahead of the work, and shows the lane as busy meanwhile.
        intake.append(channel, lane, Action::Pass);
        kernels.iter().for_each(|&kernel| intake.note_launch(kernel, lane));
        channel.commit(intake, Urgency::Always)?;
        let then_finish = issue(channel.bound_stream(lane)?).map_err(|error| channel.blame(error))? == Then::Finish;
        let slot = Slot { queue: self, intake: channel.intake(), lane, want_event, timing, crosses_queues: false };
        let position = slot.intake.position + 1;
        let event = slot.end(Action::Pass, Urgency::Always)?;
        if then_finish {
            channel.finish_lane(lane, position).map_err(|error| channel.blame(error))?;
        }
        Ok(event)
    }

    pub(crate) fn marker(&self, order: Order<D>) -> Enqueued<D> {
        self.mark(order, false, self.profiled)
    }

    fn mark(&self, order: Order<D>, is_barrier: bool, timed: bool) -> Enqueued<D> {
        let placement = match order.0.is_empty() {
            true => Placement::AfterAll,
            false if is_barrier => Placement::FirstLane,
            false => Placement::AnyLane,
        };
        let mut slot = self.begin(order, placement, timed)?;
        if is_barrier && self.out_of_order {
            slot.intake.set_barrier(&self.channel, slot.lane);
        }
        // With nothing of its own on the lane, a marker shares the mark of the command before it.
        if slot.intake.exposed { slot.end(Action::Pass, Urgency::No) } else { slot.close(Urgency::No) }
    }
}

impl<D: Driver> Slot<'_, D> {
    /// How soon the driver must have the command, and whether its event must be recorded with it.
    #[inline(always)]
    fn haste(&self, urgency: Urgency) -> (Urgency, bool) {
        // The caller may add work of its own to an exposed stream, which a later record would take in.
        // In the other two cases someone is about to wait for the event.
        match self.intake.exposed || self.crosses_queues {
            true => (Urgency::Always, true),
            false => (urgency, urgency == Urgency::ThisTime),
        }
    }

    #[inline(always)]
    fn follow_foreign(&mut self, waits: Waits<Streams<D>>) {
        if self.crosses_queues {
            for event in waits.iter().filter(|event| self.queue.is_foreign(event)) {
                self.intake.append(&self.queue.channel, self.lane, Action::Wait(event.mark.clone()));
            }
        }
    }

    /// The usual sparse command, which has no need to be written down as steps.
    #[inline(always)]
    fn pass_through(
        self,
        mut outlet: MutexGuard<Outlet<D>>,
        waits: Waits<Streams<D>>,
        records_at_once: bool,
        make: impl FnOnce(&mut Arguments) -> Action<D>,
    ) -> Enqueued<D> {
        let Self { queue, mut intake, lane, want_event, crosses_queues, .. } = self;
        let channel = &queue.channel;
        let stream = channel.bound_stream(lane)?;
        let action = make(outlet.empty_arguments());
        let earlier = intake.take_tail(channel, lane);
        let position = intake.advance(lane, action.function());
        let mark = want_event.then(|| intake.hold_tail(channel, lane));
        let own = if records_at_once { intake.take_tail(channel, lane) } else { None };
        drop(intake);

        earlier.into_iter().for_each(|earlier| outlet.record(channel, Ok(stream), earlier));
        let mut issued = Ok(());
        if crosses_queues {
            let mut foreign = waits.iter().filter(|event| queue.is_foreign(event));
            issued = foreign.try_for_each(|event| event.mark.hold_up(channel.gpu.api, stream));
        }
        let issued = issued.and_then(|()| outlet.pass(channel, lane, stream, &action));
        own.into_iter().for_each(|own| outlet.record(channel, Ok(stream), own));
        channel.note_submitted(lane, position);
        issued.map_err(|error| channel.blame(error))?;
        Ok(mark.map(|mark| Event { mark, source: Source::Command(channel.clone()) }))
    }

    #[inline]
    fn end(mut self, action: Action<D>, urgency: Urgency) -> Enqueued<D> {
        self.intake.append(&self.queue.channel, self.lane, action);
        self.close(urgency)
    }

    #[inline]
    fn close(self, urgency: Urgency) -> Enqueued<D> {
        let (urgency, records_at_once) = self.haste(urgency);
        let Self { queue: Queue { channel, .. }, mut intake, lane, want_event, timing, .. } = self;
        let timing = timing.inspect(|timing| intake.end_timing(timing));
        let mark = timing.or_else(|| want_event.then(|| intake.hold_tail(channel, lane)));
        if records_at_once {
            intake.settle_tail(channel, lane);
        }
        channel.commit(intake, urgency)?;
        Ok(mark.map(|mark| Event { mark, source: Source::Command(channel.clone()) }))
    }
}

impl<D: Driver> backend::Queue<Streams<D>> for Queue<D> {
    fn new(context: &Context<D>, device: &Device<D>, flags: ur_queue_flags_t) -> Result<Self> {
        let gpu = device.gpu;
        gpu.has_had_a_queue.store(true, Relaxed);
        let priority = match flags {
            _ if flags.has(UR_QUEUE_FLAG_PRIORITY_LOW) => gpu.bind()?.priorities()?.0,
            _ if flags.has(UR_QUEUE_FLAG_PRIORITY_HIGH) => gpu.bind()?.priorities()?.1,
            _ => 0,
        };
        let joins_default = flags.has(UR_QUEUE_FLAG_USE_DEFAULT_STREAM | UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM);
        let origin = Origin::Created { priority, joins_default };
        let mut idle = gpu.idle_channels.lock();
        let reused = idle.iter().rposition(|channel| channel.origin == origin).map(|index| idle.remove(index));
        let channel = reused.unwrap_or_else(|| Channel::new(gpu, origin));
        // Native work on the default stream is ordered against these streams, so it must find each command there.
        channel.intake().exposed = joins_default;
        Ok(Self::wrap(context, channel, flags))
    }

    fn adopt(
        context: &Context<D>,
        device: Option<&Device<D>>,
        (native, _): (usize, Option<i32>),
        flags: ur_queue_flags_t,
        owned: bool,
    ) -> Result<(Self, ur_queue_flags_t, usize)> {
        let gpu = device.map_or(context.any_gpu(), |device| device.gpu);
        let channel = Channel::new(gpu, Origin::Adopted { stream: Handle(native), owned });
        Ok((Self::wrap(context, channel, flags), flags, gpu.device as usize))
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        let channel = &self.channel;
        let mut intake = channel.intake();
        intake.follow_barrier(channel, 0);
        intake.settle_tail(channel, 0);
        intake.exposed = true;
        channel.commit(intake, Urgency::Always)?;
        Ok((channel.bound_stream(0)?.0, None))
    }

    #[inline]
    fn enqueue(&self, command: &Command<Streams<D>>, waits: Waits<Streams<D>>, want_event: bool) -> Enqueued<D> {
        let order = (waits, want_event);
        match *command {
            Command::Launch(ref launch) => launch.kernel.launch(self, order, launch),
            Command::Copy { to, from, size } => self.copy(order, to, from, size),
            Command::Copy2d { to, to_pitch, from, from_pitch, width, height } => {
                self.copy_2d(order, (to, to_pitch), (from, from_pitch), width, height)
            }
            Command::Fill { to, pattern, size } => self.fill(order, to, pattern, size),
            Command::Prefetch { memory, size } => self.prefetch(order, memory, size),
            Command::Advise { memory, size, advice } => self.advise(order, memory, size, advice),
            Command::Marker => self.marker(order),
            Command::Barrier => self.mark(order, true, self.profiled),
        }
    }

    fn run_on_stream(
        &self,
        waits: Waits<Streams<D>>,
        want_event: bool,
        issue: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Enqueued<D> {
        self.on_stream((waits, want_event), |stream| issue(stream.0).map(|()| Then::Return))
    }

    fn record_time(&self, waits: Waits<Streams<D>>) -> Result<Event<D>> {
        Ok(self.mark((waits, true), false, true)?.expect("an event was asked for"))
    }

    fn flush(&self) -> Result<()> {
        self.channel.commit(self.channel.intake(), Urgency::Always)
    }

    fn finish(&self) -> Result<()> {
        self.channel.finish().inspect_err(|_| self.told_of_failure.store(true, Relaxed))
    }

    fn is_idle(&self) -> Result<bool> {
        self.channel.is_idle()
    }

    fn fence(&self, events: &mut Vec<Event<D>>) -> Result<()> {
        let channel = &self.channel;
        let mut intake = channel.intake();
        for lane in intake.busy_lanes(channel) {
            events.push(Event { mark: intake.hold_end(channel, lane), source: Source::Fence(channel.clone()) });
        }
        if intake.exposed {
            intake.settle_tail(channel, 0);
            channel.submit_now(intake);
        }
        Ok(())
    }

    /// Waits, as programs written against other adapters expect of a queue that goes out of scope.
    fn close(&self) -> Result<()> {
        let finished = self.channel.finish();
        // The stream's owner may destroy it now, so nothing more is to be recorded on it.
        self.channel.intake().exposed = false;
        if self.told_of_failure.load(Relaxed) { Ok(()) } else { finished }
    }
}

impl<D: Driver> Drop for Queue<D> {
    fn drop(&mut self) {
        let is_clean = matches!(self.channel.origin, Origin::Created { .. }) && self.channel.finish().is_ok();
        let room = if self.channel.intake().position < LIGHT_STEPS { LIGHT_IDLE_CHANNELS } else { IDLE_CHANNELS };
        let mut idle = self.gpu().idle_channels.lock();
        if is_clean && idle.len() < room {
            idle.push(self.channel.clone());
        }
    }
}
