//! Queues: each command's dependencies, lane and event.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;
use urox_core::abi::*;
use urox_core::backend::{self, Command};
use urox_core::{Result, Waits};

use crate::channel::backlog::{Action, Arguments, Dispatch};
use crate::channel::intake::Intake;
use crate::channel::mark::Hold;
use crate::channel::{Channel, Origin};
use crate::context::Context;
use crate::driver::{Driver, Handle};
use crate::event::{Event, Source};
use crate::{Device, Gpu, Streams, crew};

/// How many released queues' streams and graphs a GPU keeps for new ones.
const IDLE_CHANNELS: usize = 32;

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

/// A command whose dependencies have been written to the intake.
pub(crate) struct Slot<'a, D: Driver> {
    queue: &'a Queue<D>,
    intake: MutexGuard<'a, Intake<D>>,
    lane: usize,
    want_event: bool,
    timing: Option<Hold<D>>,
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

    /// `joins` makes the command follow all earlier ones.
    #[inline]
    fn begin(&self, (waits, want_event): Order<D>, joins: bool) -> Result<Slot<'_, D>> {
        let channel = &self.channel;
        let is_own = |event: &&Event<D>| event.channel().is_some_and(|other| Arc::ptr_eq(other, channel));
        let pending = waits.iter().filter(|event| !event.is_known_complete());
        let foreign = pending.clone().filter(|event| !is_own(event));
        for event in foreign.clone() {
            event.channel().map(|other| other.realize(&event.mark, false)).transpose()?;
        }
        let enqueued = (self.profiled && want_event).then(|| self.gpu().clock.now(self.gpu())).transpose()?;

        let (mut intake, mut lane) = (channel.intake()?, 0);
        if self.out_of_order {
            let own = pending.filter(is_own).map(|event| &event.mark);
            lane = if joins { 0 } else { intake.choose_lane(channel, own.clone()) };
            intake.follow_barrier(channel, lane);
            own.for_each(|mark| intake.follow(channel, lane, mark));
            if joins {
                intake.follow_all_lanes(channel, lane);
            }
        }
        foreign.for_each(|event| intake.append(channel, lane, Action::Wait(event.mark.clone())));
        let timing = enqueued.map(|enqueued| intake.start_timing(channel, lane, enqueued));
        Ok(Slot { queue: self, intake, lane, want_event, timing })
    }

    #[inline]
    pub(crate) fn launch(
        &self,
        order: Order<D>,
        dispatch: Dispatch,
        urgent: bool,
        write_arguments: impl FnOnce(&mut Arguments),
    ) -> Enqueued<D> {
        let mut slot = self.begin(order, false)?;
        let arguments = &mut slot.intake.backlog.arguments;
        let start = arguments.0.len();
        write_arguments(arguments);
        let arguments = start..arguments.0.len();
        slot.end(Action::Launch { dispatch, arguments }, urgent)
    }

    pub(crate) fn push(&self, order: Order<D>, action: Action<D>) -> Enqueued<D> {
        self.begin(order, false)?.end(action, false)
    }

    /// Lets `issue` put work on a stream itself. It may block, and holds no lock meanwhile.
    ///
    /// If `then_finish`, the work is complete on return.
    pub(crate) fn on_stream(
        &self,
        order: Order<D>,
        then_finish: bool,
        issue: impl FnOnce(Handle) -> Result<()>,
    ) -> Enqueued<D> {
        let channel = &self.channel;
        let Slot { intake, lane, want_event, timing, .. } = self.begin(order, false)?;
        channel.commit(intake, true)?;
        self.gpu().bind()?;
        issue(channel.stream(lane)?).map_err(|error| channel.blame(error))?;
        let mut slot = Slot { queue: self, intake: channel.intake()?, lane, want_event, timing };
        let position = slot.intake.position + 1;
        if then_finish {
            slot.intake.note_wait();
        }
        let event = slot.end(Action::Pass, true)?;
        if then_finish {
            channel.finish_lane(lane, position).map_err(|error| channel.blame(error))?;
        }
        Ok(event)
    }

    fn marker(&self, order: Order<D>, is_barrier: bool) -> Enqueued<D> {
        let mut slot = self.begin(order, order.0.is_empty())?;
        if is_barrier && self.out_of_order {
            slot.intake.set_barrier(&self.channel, slot.lane);
        }
        // With nothing of its own on the lane, a marker shares the mark of the command before it.
        if slot.intake.exposed { slot.end(Action::Pass, false) } else { slot.close(false) }
    }
}

impl<D: Driver> Slot<'_, D> {
    #[inline]
    fn end(mut self, action: Action<D>, urgent: bool) -> Enqueued<D> {
        self.intake.append(&self.queue.channel, self.lane, action);
        self.close(urgent)
    }

    #[inline]
    fn close(self, urgent: bool) -> Enqueued<D> {
        let Self { queue: Queue { channel, .. }, mut intake, lane, want_event, timing } = self;
        let timing = timing.inspect(|timing| intake.end_timing(timing));
        let mark = timing.or_else(|| want_event.then(|| intake.hold_tail(channel, lane)));
        // The caller may add work of its own to an exposed stream, which a later record would take in.
        if intake.exposed {
            intake.settle_tail(channel, lane);
        }
        channel.commit(intake, urgent)?;
        Ok(mark.map(|mark| Event { mark, source: Source::Command(channel.clone()) }))
    }
}

impl<D: Driver> backend::Queue<Streams<D>> for Queue<D> {
    fn new(context: &Context<D>, device: &Device<D>, flags: ur_queue_flags_t) -> Result<Self> {
        let gpu = device.gpu;
        crew::check_not_forked()?;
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
        channel.intake()?.exposed = joins_default;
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
        let mut intake = channel.intake()?;
        intake.follow_barrier(channel, 0);
        intake.settle_tail(channel, 0);
        intake.exposed = true;
        channel.commit(intake, true)?;
        self.gpu().bind()?;
        Ok((channel.stream(0)?.0, None))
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
            Command::Marker => self.marker(order, false),
            Command::Barrier => self.marker(order, true),
        }
    }

    fn flush(&self) -> Result<()> {
        self.channel.commit(self.channel.intake()?, true)
    }

    fn finish(&self) -> Result<()> {
        self.channel.finish().inspect_err(|_| self.told_of_failure.store(true, Relaxed))
    }

    fn is_idle(&self) -> Result<bool> {
        self.channel.is_idle()
    }

    fn fence(&self, events: &mut Vec<Event<D>>) -> Result<()> {
        let channel = &self.channel;
        let mut intake = channel.intake()?;
        for lane in intake.busy_lanes(channel) {
            events.push(Event { mark: intake.hold_end(channel, lane), source: Source::Fence(channel.clone()) });
        }
        if intake.exposed {
            intake.settle_tail(channel, 0);
            return channel.commit(intake, true);
        }
        Ok(())
    }

    /// Waits, as programs written against other adapters expect of a queue that goes out of scope.
    fn close(&self) -> Result<()> {
        let finished = self.channel.finish();
        if self.told_of_failure.load(Relaxed) || crew::is_forked() { Ok(()) } else { finished }
    }
}

impl<D: Driver> Drop for Queue<D> {
    fn drop(&mut self) {
        let is_clean = matches!(self.channel.origin, Origin::Created { .. }) && self.channel.finish().is_ok();
        let mut idle = self.gpu().idle_channels.lock();
        if is_clean && idle.len() < IDLE_CHANNELS {
            idle.push(self.channel.clone());
        }
    }
}
