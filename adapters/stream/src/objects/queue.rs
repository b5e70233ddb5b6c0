//! Queues: each kind of command, on its way to the queue's scheduler.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use urox_core::abi::*;
use urox_core::backend::{self, Command};
use urox_core::{Result, Waits};

use super::context::Context;
use super::state::GpuState;
use crate::driver::{Arguments, Bound, Dispatch, Handle};
use crate::submit::{Deferral, Event, Op, Origin, Request, Scheduler, Then, WaitList};
use crate::{Device, Driver, Gpu, Streams};

/// How many released queues' streams and graphs a GPU keeps for new ones.
const IDLE_SCHEDULERS: usize = 32;
/// It keeps more of those that have taken so few commands that they hold little but their stream.
const LIGHT_IDLE_SCHEDULERS: usize = 1024;
const LIGHT_COMMANDS: u64 = 64;

pub struct Queue<D: Driver> {
    pub(super) scheduler: Arc<Scheduler<D>>,
    pub(super) state: &'static GpuState<D>,
    pub(super) profiled: bool,
    /// Whether all of the context's device memory is this GPU's, so that a kernel may stand in for a copy.
    pub(super) sole_gpu: bool,
    /// Whether a wait has failed, so that releasing the queue need not say so again.
    told_of_failure: AtomicBool,
}

/// A command's wait list, and whether its caller wants an event.
pub(crate) type Order<'a, D> = (Waits<'a, Streams<D>>, bool);
pub(crate) type Enqueued<D> = Result<Option<Event<D>>>;

impl<D: Driver> Queue<D> {
    fn open(
        context: &Context<D>,
        state: &'static GpuState<D>,
        origin: Origin,
        flags: ur_queue_flags_t,
    ) -> Result<Self> {
        let mut idle = state.idle_schedulers.lock();
        let reused = idle.iter().rposition(|it| it.origin() == origin).map(|index| idle.remove(index));
        drop(idle);
        let scheduler = reused.unwrap_or_else(|| Scheduler::new(state.gpu, origin));
        // Native work on the default stream is ordered against a stream that joins it, as if it were on that stream.
        if !matches!(origin, Origin::Created { joins_default: false, .. }) {
            scheduler.expose()?;
        }
        let (profiled, sole_gpu) = (flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE), context.gpus.len() == 1);
        Ok(Self { scheduler, state, profiled, sole_gpu, told_of_failure: AtomicBool::new(false) })
    }

    pub(super) fn gpu(&self) -> &'static Gpu<D> {
        self.state.gpu
    }

    #[inline(always)]
    pub(super) fn request<'a>(
        &self,
        order: Order<'a, D>,
        timed: bool,
    ) -> Result<Request<impl WaitList<'a, D> + use<'a, D>, D>> {
        let (waits, want_event) = order;
        let enqueued = (timed && want_event).then(|| self.state.clock.now()).transpose()?;
        Ok(Request { waits: (!waits.is_empty()).then(|| waits.iter()), want_event, is_launch: false, enqueued })
    }

    /// `write` appends the launch's arguments, and returns the rest of it.
    #[inline(always)]
    pub(super) fn launch(
        &self,
        order: Order<D>,
        deferral: Deferral,
        write: impl FnOnce(&mut Arguments) -> Dispatch,
    ) -> Enqueued<D> {
        self.scheduler.submit(
            Request { is_launch: true, ..self.request(order, self.profiled)? },
            deferral,
            #[inline(always)]
            |it| Op::launch(it, write),
        )
    }

    #[inline(never)]
    pub(super) fn push(&self, order: Order<D>, op: Op<D>, deferral: Deferral) -> Enqueued<D> {
        self.scheduler.submit(self.request(order, self.profiled)?, deferral, |_| op)
    }

    /// Lets `issue` put work on a stream itself. It may block, and holds no lock meanwhile.
    pub(super) fn on_stream(
        &self,
        order: Order<D>,
        issue: impl FnOnce(Bound<D>, Handle) -> Result<Then>,
    ) -> Enqueued<D> {
        self.scheduler.submit_with(self.request(order, self.profiled)?, &[], issue)
    }

    pub(super) fn marker(&self, order: Order<D>) -> Enqueued<D> {
        self.scheduler.submit_marker(self.request(order, self.profiled)?, false)
    }
}

impl<D: Driver> backend::Queue<Streams<D>> for Queue<D> {
    fn new(context: &Context<D>, device: &Device<D>, flags: ur_queue_flags_t) -> Result<Self> {
        device.state.has_had_a_queue.store(true, Relaxed);
        let priority = match flags {
            _ if flags.has(UR_QUEUE_FLAG_PRIORITY_LOW) => device.gpu.bind()?.priorities()?.0,
            _ if flags.has(UR_QUEUE_FLAG_PRIORITY_HIGH) => device.gpu.bind()?.priorities()?.1,
            _ => 0,
        };
        let joins_default = flags.has(UR_QUEUE_FLAG_USE_DEFAULT_STREAM | UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM);
        let out_of_order = flags.has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        Self::open(context, device.state, Origin::Created { priority, joins_default, out_of_order }, flags)
    }

    fn adopt(
        context: &Context<D>,
        device: Option<&Device<D>>,
        (native, _): (usize, Option<i32>),
        flags: ur_queue_flags_t,
        owned: bool,
    ) -> Result<(Self, ur_queue_flags_t, usize)> {
        let state = device.map_or(context.any_state(), |device| device.state);
        let queue = Self::open(context, state, Origin::Adopted { stream: Handle(native), owned }, flags)?;
        Ok((queue, flags, state.gpu.device as usize))
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        // Its caller is about to call the driver, on this thread.
        self.gpu().bind()?;
        Ok((self.scheduler.expose()?.0, None))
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
            Command::Barrier => self.scheduler.submit_marker(self.request(order, self.profiled)?, true),
        }
    }

    fn run_on_stream(
        &self,
        waits: Waits<Streams<D>>,
        want_event: bool,
        issue: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Enqueued<D> {
        self.on_stream((waits, want_event), |_, stream| issue(stream.0).map(|()| Then::Continue))
    }

    fn record_time(&self, waits: Waits<Streams<D>>) -> Result<Event<D>> {
        Ok(self.scheduler.submit_marker(self.request((waits, true), true)?, false)?.expect("an event was asked for"))
    }

    fn flush(&self) -> Result<()> {
        self.scheduler.flush()
    }

    fn finish(&self) -> Result<()> {
        self.scheduler.finish().inspect_err(|_| self.told_of_failure.store(true, Relaxed))
    }

    fn is_idle(&self) -> Result<bool> {
        self.scheduler.is_idle()
    }

    fn fence(&self, events: &mut Vec<Event<D>>) -> Result<()> {
        self.scheduler.fence(events);
        Ok(())
    }

    /// Waits, as programs written against other adapters expect of a queue that goes out of scope.
    fn close(&self) -> Result<()> {
        let finished = self.scheduler.finish();
        self.scheduler.end_exposure();
        // A device's fault comes back at every wait, but a deferred command's failure is told only once.
        finished.or_else(
            |error| if self.told_of_failure.load(Relaxed) && !error.is_belated() { Ok(()) } else { Err(error) },
        )
    }
}

impl<D: Driver> Drop for Queue<D> {
    fn drop(&mut self) {
        let is_clean = matches!(self.scheduler.origin(), Origin::Created { .. }) && self.scheduler.finish().is_ok();
        let room = if self.scheduler.position() < LIGHT_COMMANDS { LIGHT_IDLE_SCHEDULERS } else { IDLE_SCHEDULERS };
        self.scheduler.end_exposure();
        let mut idle = self.state.idle_schedulers.lock();
        if is_clean && idle.len() < room {
            idle.push(self.scheduler.clone());
        }
    }
}
