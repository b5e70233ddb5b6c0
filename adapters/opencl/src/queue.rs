//! Queues: submitting commands, and knowing which of them may still be running.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use urox_core::abi::*;
use urox_core::backend::{self, Command, MemoryKind};
use urox_core::{Error, Result, Waits, get_or_make};

use crate::context::Context;
use crate::device::Device;
use crate::downloads::Span;
use crate::driver::{ClEvent, ClQueue, Order};
use crate::event::Event;
use crate::host_commands::overlap;
use crate::spare_queues::{self, Key};
use crate::{OpenCl, host_commands, interop, platform, turns};

/// An out-of-order queue remembers this many commands. Past that it asks the driver for a marker when it must know.
const MAX_PENDING: usize = 32;
/// How long a marker gets to show that a queue which others also use is empty.
const MARKER_GRACE: Duration = Duration::from_millis(5);

pub struct Queue {
    work: Mutex<Work>,
    pub handle: ClQueue,
    pub device: Device,
    context: Context,
    in_order: bool,
    profiles: bool,
    /// Only kernels can add to such a queue.
    is_on_device: bool,
    timer: OnceLock<Box<Self>>,
    /// Stands for every command that the host has carried out itself.
    completed: OnceLock<Event>,
    last_barrier: Mutex<Option<Event>>,
}

/// The commands that may not have finished.
#[derive(Default)]
struct Work {
    pending: SmallVec<[Event; 4]>,
    /// Whether there are commands that `pending` does not cover.
    untracked: bool,
    /// Whether the caller has the native queue, and can add commands unseen.
    shared: bool,
    enqueued: u64,
    /// Whether the native queue must not be released just after its last command. See [`spare_queues`].
    settles: bool,
    /// Present if it may then be put to another use.
    spare: Option<Key>,
}

impl Work {
    /// Whether the events show that no work is left.
    fn drain(&mut self) -> bool {
        while self.pending.last().is_some_and(Event::is_over) {
            self.pending.pop();
        }
        self.pending.is_empty()
    }

    fn forget(&mut self) {
        self.pending.clear();
        self.untracked = false;
    }
}

/// Whether a driver's own fill takes this pattern at this address or offset.
pub fn driver_fills(pattern: &[u8], start: usize) -> bool {
    pattern.len().is_power_of_two() && pattern.len() <= 128 && start.is_multiple_of(pattern.len())
}

impl Queue {
    fn wrap(handle: ClQueue, context: &Context, device: Device, properties: cl_command_queue_properties) -> Self {
        let in_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let profiles = properties & CL_QUEUE_PROFILING_ENABLE != 0;
        Self {
            work: Mutex::default(),
            handle,
            device,
            context: context.clone(),
            in_order,
            profiles,
            is_on_device: properties & CL_QUEUE_ON_DEVICE != 0,
            timer: OnceLock::new(),
            completed: OnceLock::new(),
            last_barrier: Mutex::default(),
        }
    }

    /// Gives the driver one command, and starts it.
    #[inline]
    pub fn submit(
        &self,
        waits: Waits<OpenCl>,
        want_event: bool,
        command: impl FnOnce(&mut Order) -> Result<()>,
    ) -> Result<Option<Event>> {
        let issue = |want_event| self.issue(&mut self.work.lock(), waits, want_event, command);
        match &self.context.svm_users {
            Some(users) => Ok(users.add(|| issue(true))?.filter(|_| want_event)),
            None => issue(want_event),
        }
    }

    /// Submits a copy, given whichever of its target and its source are ordinary host memory.
    pub fn submit_copy(
        &self,
        [to, from]: [Option<Span>; 2],
        waits: Waits<OpenCl>,
        want_event: bool,
        command: impl FnOnce(&mut Order) -> Result<()>,
    ) -> Result<Option<Event>> {
        let Some(downloads) = &self.context.downloads else { return self.submit(waits, want_event, command) };
        from.iter().try_for_each(|source| downloads.wait_for(source))?;
        let event = self.submit(waits, want_event || to.is_some(), command)?;
        if let Some((target, event)) = to.zip(event.clone()) {
            downloads.add(target, event);
        }
        Ok(event.filter(|_| want_event))
    }

    #[inline]
    fn issue(
        &self,
        work: &mut Work,
        waits: Waits<OpenCl>,
        want_event: bool,
        command: impl FnOnce(&mut Order) -> Result<()>,
    ) -> Result<Option<Event>> {
        let mut order = Order::new(&self.handle, waits.iter().map(Event::handle), want_event);
        let enqueued = (self.profiles && want_event).then(|| (Instant::now(), self.device.clone()));
        command(&mut order)?;
        let event = order.into_event().map(|handle| Event::new(handle, enqueued, self.device.is_intel_cpu));
        work.enqueued += 1;
        if self.in_order {
            work.forget();
        } else {
            work.pending.retain(|old| !old.is_known_complete() && !waits.iter().any(|awaited| awaited.is(old)));
        }
        match &event {
            Some(event) if work.pending.len() < MAX_PENDING && !work.untracked => work.pending.push(event.clone()),
            _ => (work.pending, work.untracked) = (SmallVec::new(), true),
        }
        // That driver starts every command at once, and a flush would add a twentieth to a launch.
        if !self.device.is_intel_cpu {
            self.handle.flush().map_err(Error::belated)?;
        }
        Ok(event)
    }

    /// PoCL makes a command wait for the latest barrier alone, and a barrier that has a list for that list alone.
    fn submit_chained_barrier(&self, waits: Waits<OpenCl>) -> Result<Option<Event>> {
        let mut last = self.last_barrier.lock();
        let earlier = last.as_ref().filter(|earlier| !waits.is_empty() && !earlier.is_over());
        *last = self.submit(waits, true, |order| order.barrier(earlier.map(Event::handle)))?;
        Ok(last.clone())
    }

    /// Makes one marker stand for all the work so far.
    fn cover(&self, work: &mut Work) -> Result<()> {
        let marker = self.issue(work, Waits::NONE, true, |order| order.marker())?;
        work.forget();
        work.pending.extend(marker);
        Ok(())
    }

    /// Whether a queue that others also use is empty.
    fn probe(&self, work: &mut Work) -> Result<bool> {
        self.cover(work)?;
        let start = Instant::now();
        while !work.drain() && start.elapsed() < MARKER_GRACE {
            std::thread::yield_now();
        }
        Ok(work.pending.is_empty())
    }

    /// Carries out a small command on the calling thread if nothing stands before it: waking a worker takes longer.
    fn run_on_host(&self, command: &Command<OpenCl>, waits: Waits<OpenCl>) -> bool {
        if !self.device.is_host || self.profiles || self.is_on_device || !host_commands::is_small(command) {
            return false;
        }
        let mut work = self.work.lock();
        let is_next = !work.shared && !work.untracked && work.drain() && waits.iter().all(Event::is_complete);
        if is_next {
            host_commands::run(command);
        }
        is_next
    }
}

impl backend::Queue<OpenCl> for Queue {
    fn new(context: &Context, device: &Device, flags: ur_queue_flags_t) -> Result<Self> {
        let wanted = |flag, property| if flags.has(flag) { property } else { 0 };
        let order = wanted(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let on_device = wanted(UR_QUEUE_FLAG_ON_DEVICE, CL_QUEUE_ON_DEVICE | order)
            | wanted(UR_QUEUE_FLAG_ON_DEVICE_DEFAULT, CL_QUEUE_ON_DEVICE_DEFAULT);
        let properties = order & device.queue_properties
            | on_device
            | wanted(UR_QUEUE_FLAG_PROFILING_ENABLE, CL_QUEUE_PROFILING_ENABLE);
        let key = Key { context: context.serial, device: device.handle.native(), properties };
        let spare = (device.is_intel_cpu && order != 0 && on_device == 0).then_some(key);
        let handle = spare
            .and_then(spare_queues::take)
            .map_or_else(|| context.handle.create_queue(&device.handle, properties), Ok)?;
        let mut queue = Self::wrap(handle, context, device.clone(), properties);
        *queue.work.get_mut() = Work { settles: spare.is_some(), spare, ..Work::default() };
        Ok(queue)
    }

    fn adopt(
        context: &Context,
        _: Option<&Device>,
        (native, _): (usize, Option<i32>),
        _: ur_queue_flags_t,
        owned: bool,
    ) -> Result<(Self, ur_queue_flags_t, usize)> {
        let borrowed = ClQueue::adopt(interop::shared(native), false)?;
        let (properties, device) =
            (borrowed.info(CL_QUEUE_PROPERTIES).value()?, borrowed.info(CL_QUEUE_DEVICE).value()?);
        if borrowed.info(CL_QUEUE_CONTEXT).value::<usize>()? != context.handle.native() {
            return Err(Error::new(UR_RESULT_ERROR_INVALID_CONTEXT, "the native queue belongs to another context"));
        }
        let facts = platform::borrowed_device(device)?;
        // A free must follow the owner's commands too, and libsycl may keep its queue after the owner's last release.
        let handle = if owned { ClQueue::adopt(native, true)? } else { borrowed.retain()? };
        let mut queue = Self::wrap(handle, context, facts, properties);
        let settles = queue.device.is_intel_cpu && !queue.in_order && !queue.is_on_device;
        *queue.work.get_mut() = Work { shared: !queue.is_on_device, settles, ..Work::default() };
        let flags = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE.when(!queue.in_order)
            | UR_QUEUE_FLAG_ON_DEVICE.when(queue.is_on_device)
            | UR_QUEUE_FLAG_PROFILING_ENABLE.when(queue.profiles);
        Ok((queue, flags, device))
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        let mut work = self.work.lock();
        (work.shared, work.spare) = (!self.is_on_device, None);
        Ok((interop::shared(self.handle.native()), None))
    }

    fn enqueue(&self, command: &Command<OpenCl>, waits: Waits<OpenCl>, want_event: bool) -> Result<Option<Event>> {
        if self.run_on_host(command, waits) {
            let complete = || ClEvent::completed(&self.context.handle).map(Event::complete);
            return want_event.then(|| get_or_make(&self.completed, complete).cloned()).transpose();
        }
        if matches!(command, Command::Barrier) && !self.in_order && !self.device.is_intel_cpu {
            return Ok(self.submit_chained_barrier(waits)?.filter(|_| want_event));
        }
        let memory = self.context.addressing;
        let ordinary = match *command {
            Command::Copy { to, from, size } => {
                [to, from].map(|it| it.kind.is_none().then(|| it.pointer..it.pointer.offset(size)))
            }
            _ => [None, None],
        };
        self.submit_copy(ordinary, waits, want_event, |order| match *command {
            Command::Launch(ref launch) => launch.kernel.launch(order, &self.device, launch),
            Command::Copy { to, from, .. } if to.pointer == from.pointer => order.marker(),
            // PoCL crashes where it should refuse this.
            Command::Copy { to, from, size } if overlap(to.pointer, from.pointer, size) => Err(Error::new(
                UR_RESULT_ERROR_OVERLAPPING_REGIONS,
                format!("the source and the target of a copy of {size} bytes overlap; copy by way of other memory"),
            )),
            Command::Copy { to, from, size } => memory.copy(order, to.pointer, from.pointer, size),
            Command::Fill { to, pattern, size } if self.device.is_host => {
                host_commands::enqueue_fill(order, to.pointer, pattern, size, self.device.compute_units)
            }
            Command::Fill { to, pattern, size } if driver_fills(pattern, to.pointer.address()) => {
                memory.fill(order, to.pointer, pattern, size)
            }
            Command::Fill { .. } | Command::Copy2d { .. } => Err(Error::unsupported("OpenCL has no such command")),
            Command::Prefetch { memory: start, size }
                if start.kind == Some(MemoryKind::Shared) && !self.device.is_host =>
            {
                memory.prefetch(order, start.pointer, size)
            }
            // Out of order, a marker may follow all earlier commands, or may overtake a barrier.
            Command::Prefetch { .. } if self.device.is_host && !self.in_order => order.host_function(|| {}),
            // Advice has no wait list, so libsycl drops its dependencies; following everything keeps a chain whole.
            Command::Prefetch { .. } | Command::Advise { .. } | Command::Marker => order.marker(),
            Command::Barrier => order.barrier(None),
        })
    }

    /// Without profiling the time is taken on a queue that has it, between two commands of this one.
    fn record_time(&self, waits: Waits<OpenCl>) -> Result<Event> {
        let no_event = || Error::new(UR_RESULT_ERROR_INVALID_EVENT, "the driver gave no event for a marker");
        let marker = self.submit(waits, true, |order| order.marker())?.ok_or_else(no_event)?;
        if self.profiles {
            return Ok(marker);
        }
        let timer = || Self::new(&self.context, &self.device, UR_QUEUE_FLAG_PROFILING_ENABLE).map(Box::new);
        let timed = get_or_make(&self.timer, timer)?.record_time(Waits::after(&marker))?;
        self.submit(Waits::after(&timed), true, |order| order.marker())?;
        Ok(timed)
    }

    fn flush(&self) -> Result<()> {
        self.handle.flush()
    }

    fn finish(&self) -> Result<()> {
        let turn = self.device.is_intel_cpu.then(turns::try_take);
        if let Some(None) = turn {
            let mut work = self.work.lock();
            let marker = self.cover(&mut work).map(|()| work.pending.clone())?;
            drop(work);
            return marker.iter().try_for_each(backend::Event::wait);
        }
        let enqueued = self.work.lock().enqueued;
        self.handle.finish()?;
        let mut work = self.work.lock();
        if work.enqueued == enqueued {
            work.forget();
        }
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        let mut work = self.work.lock();
        if work.untracked {
            self.cover(&mut work)?;
        }
        if !work.drain() || !work.shared {
            return Ok(work.pending.is_empty());
        }
        self.probe(&mut work)
    }

    fn size_on_device(&self) -> Result<u32> {
        self.handle.info(CL_QUEUE_SIZE).value()
    }

    /// An event may hold a reference to its native queue, which the caller expects back as it was.
    fn close(&self) -> Result<()> {
        self.last_barrier.lock().take();
        let mut work = self.work.lock();
        if std::mem::take(&mut work.shared) {
            match work.drain() && !work.untracked {
                true => _ = self.probe(&mut work)?,
                false => self.cover(&mut work)?,
            }
        }
        Ok(())
    }

    fn fence(&self, events: &mut Vec<Event>) -> Result<()> {
        let mut work = self.work.lock();
        if work.untracked || work.shared {
            self.cover(&mut work)?;
        }
        events.extend(work.pending.iter().filter(|event| !event.is_known_complete()).cloned());
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut work = std::mem::take(self.work.get_mut());
        if work.settles && (!work.untracked || self.cover(&mut work).is_ok()) {
            spare_queues::keep(self.handle.hand_over(), work.spare, work.pending.into_vec());
        }
    }
}
