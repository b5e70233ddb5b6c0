//! Queues. Each is one immediate command list, so a command has started by the time its call returns.

use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use urox_core::abi::*;
use urox_core::backend::{self, Command, Memory};
use urox_core::{Error, Result, Waits};

use crate::LevelZero;
use crate::context::{Context, StreamKind};
use crate::device::Device;
use crate::event::{Event, Signal};
use crate::stream::{Engine, Order, Stream, Want};
use crate::timing::{Start, Timing};
use crate::ze::{self, List, Sync};

/// How long `finish` waits on the list itself, which keeps other threads from using the queue.
const BRIEF_WAIT: Duration = Duration::from_micros(500);

const ADVICE: [(ur_usm_advice_flags_t, ze_memory_advice_t); 10] = [
    (UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, ZE_MEMORY_ADVICE_SET_READ_MOSTLY),
    (UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY, ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY),
    (UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION),
    (UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION, ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION),
    (UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST, ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION),
    (UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST, ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION),
    (UR_USM_ADVICE_FLAG_SET_NON_ATOMIC_MOSTLY, ZE_MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY),
    (UR_USM_ADVICE_FLAG_CLEAR_NON_ATOMIC_MOSTLY, ZE_MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY),
    (UR_USM_ADVICE_FLAG_BIAS_CACHED, ZE_MEMORY_ADVICE_BIAS_CACHED),
    (UR_USM_ADVICE_FLAG_BIAS_UNCACHED, ZE_MEMORY_ADVICE_BIAS_UNCACHED),
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Work,
    Barrier,
}

pub struct Queue {
    pub device: Device,
    pub context: Context,
    /// The context's devices whose memory this one cannot reach.
    pub unreachable: Vec<Device>,
    timed: bool,
    /// The last timed command that all later ones follow. It is locked only under `stream`.
    holds_later: Mutex<Option<Arc<Signal>>>,
    /// Empty once a queue from a native handle has been released.
    stream: Mutex<Option<Stream>>,
    /// What the stream is good for afterwards, unless it came from the caller.
    kind: Option<StreamKind>,
}

impl Queue {
    fn wrap(context: &Context, device: &Device, timed: bool, stream: Stream, kind: Option<StreamKind>) -> Self {
        let unreachable = context.devices.iter().filter(|other| !device.reaches(other)).cloned().collect();
        Self {
            device: device.clone(),
            context: context.clone(),
            unreachable,
            timed,
            holds_later: Mutex::default(),
            stream: Mutex::new(Some(stream)),
            kind,
        }
    }

    #[inline]
    pub fn stream(&self) -> Result<MappedMutexGuard<'_, Stream>> {
        MutexGuard::try_map(self.stream.lock(), Option::as_mut).map_err(|_| {
            Error::new(UR_RESULT_ERROR_INVALID_QUEUE, "the queue was released, and its native queue with it")
        })
    }

    #[inline]
    pub fn submit(
        &self,
        waits: Waits<LevelZero>,
        want: Want,
        append: impl FnOnce(&mut List, Sync) -> Result<()>,
    ) -> Result<Option<Event>> {
        self.submit_as(Role::Work, waits, want, append)
    }

    /// Follows the wait list or, without one, all earlier commands.
    fn barrier(&self, waits: Waits<LevelZero>, want: Want) -> Result<Option<Event>> {
        let append = if waits.iter().next().is_none() { List::barrier } else { List::signal_after_waits };
        self.submit_as(Role::Barrier, waits, want, append)
    }

    #[inline]
    fn submit_as(
        &self,
        role: Role,
        waits: Waits<LevelZero>,
        want: Want,
        append: impl FnOnce(&mut List, Sync) -> Result<()>,
    ) -> Result<Option<Event>> {
        let (context, waits) = (self.context.driver_context.native(), waits.iter().map(|event| &event.signal));
        // A list can wait only for events of its own context.
        for signal in waits.clone().filter(|signal| signal.context != context) {
            signal.wait()?;
        }
        let (mut stream, waits) = (self.stream()?, waits.filter(|signal| signal.context == context));
        if !self.timed && !matches!(want, Want::From(_)) {
            return Ok(stream.submit(waits, want, append)?.map(|signal| Event { signal, timing: None }));
        }

        // A command that nobody asks about gets a signal too, which tells when the next one can start.
        let (submitted, is_wanted) = (self.device.clock.estimate()?, !matches!(want, Want::Nothing));
        let signal = stream.submit(waits.clone(), if is_wanted { want } else { Want::Signal }, append)?;
        let signal = signal.expect("a signal was asked for");
        let mut holds_later = self.holds_later.lock();
        let start = match role {
            Role::Work => Start::After(waits.chain(&*holds_later).filter(|it| !it.is_native()).cloned().collect()),
            Role::Barrier => Start::AtItsEnd,
        };
        if role == Role::Barrier || stream.is_in_order() {
            *holds_later = Some(signal.clone());
        }
        Ok(is_wanted.then(|| Event { timing: Some(Timing::new(&self.device, &signal, start, submitted)), signal }))
    }

    /// The shortest pattern that gives the same bytes, if the driver can fill with it.
    fn native_pattern<'a>(&self, to: Memory, mut pattern: &'a [u8]) -> Option<&'a [u8]> {
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            pattern = &pattern[..1];
        }
        while let (half, rest) = pattern.split_at(pattern.len() / 2)
            && half == rest
        {
            pattern = half;
        }
        let fits = pattern.len().is_power_of_two()
            && pattern.len() <= self.device.compute_queues().maxMemoryFillPatternSize
            && to.pointer.address().is_multiple_of(pattern.len());
        (fits && (to.kind.is_some() || self.context.driver_context.identify(to.pointer).is_some())).then_some(pattern)
    }
}

/// Core then does the same with plain copies.
fn not_native() -> Error {
    Error::unsupported("the driver has no such command")
}

/// Ignores the refusal of a hint, which is what the driver says of memory that the hint does not apply to.
fn hinted(result: Result<()>) -> Result<()> {
    let refusals =
        [UR_RESULT_ERROR_INVALID_ARGUMENT, UR_RESULT_ERROR_INVALID_ENUMERATION, UR_RESULT_ERROR_UNSUPPORTED_FEATURE];
    result.or_else(|error| if refusals.contains(&error.code()) { Ok(()) } else { Err(error) })
}

impl backend::Queue<LevelZero> for Queue {
    fn new(context: &Context, device: &Device, flags: ur_queue_flags_t) -> Result<Self> {
        let (in_order, timed) =
            (!flags.has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE), flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE));
        if timed {
            device.clock.estimate().map_err(|error| error.context("a profiling queue needs the device's timer"))?;
        }
        let order = match in_order {
            false => Order::Any,
            true if device.has_in_order_lists() => Order::ByDriver,
            true => Order::ByBarriers,
        };
        let priority = match flags {
            _ if flags.has(UR_QUEUE_FLAG_PRIORITY_HIGH) => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
            _ if flags.has(UR_QUEUE_FLAG_PRIORITY_LOW) => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
            _ => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
        };
        let list = ze::ListKind {
            device: device.handle,
            group: device.compute_group,
            in_order: order == Order::ByDriver,
            offloads_copies: order == Order::ByDriver && device.driver.api_version >= ZE_API_VERSION_1_14.0,
            priority,
        };
        let (kind, driver_context) = (StreamKind { list, in_order, timed }, &context.driver_context);
        let stream = match context.spare_streams.take(kind) {
            Some(stream) => stream,
            None => {
                Stream::new(Engine::Immediate(List::immediate(driver_context, list)?), order, context.events(timed))
            }
        };
        Ok(Self::wrap(context, device, timed, stream, Some(kind)))
    }

    fn adopt(
        context: &Context,
        device: Option<&Device>,
        (native, native_data): (usize, Option<i32>),
        flags: ur_queue_flags_t,
        owned: bool,
    ) -> Result<(Self, ur_queue_flags_t, usize)> {
        let (device, driver_context) = (device.unwrap_or(&context.devices[0]), &context.driver_context);
        let engine = match native_data {
            Some(1) => Engine::Immediate(List::adopt(driver_context, native, owned)),
            _ => Engine::Queue(ze::CommandQueue::adopt(
                driver_context,
                device.handle,
                device.compute_group,
                native,
                owned,
            )),
        };
        let order = if flags.has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE) { Order::Any } else { Order::ByBarriers };
        let timed = flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE);
        let mut stream = Stream::new(engine, order, context.events(timed));
        stream.share();
        Ok((Self::wrap(context, device, timed, stream, None), flags, device.handle.native()))
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        let (native, is_immediate) = self.stream()?.share();
        Ok((native, Some(is_immediate.into())))
    }

    #[inline]
    fn enqueue(
        &self,
        command: &Command<LevelZero>,
        waits: Waits<LevelZero>,
        want_event: bool,
    ) -> Result<Option<Event>> {
        let want = if want_event { Want::Signal } else { Want::Nothing };
        match *command {
            Command::Launch(ref launch) => {
                let prepared = launch.kernel.prepare(&self.context, &self.device, launch)?;
                self.submit(waits, want, |list, sync| prepared.append(list, sync))
            }
            Command::Copy { to, from, size } if self.needs_relay(to, from) => {
                self.relay(to, from, size, waits, want_event)
            }
            Command::Copy2d { to, from, .. } if self.needs_relay(to, from) => Err(not_native()),
            Command::Copy { to, from, size } => {
                self.submit(waits, want, |list, sync| list.copy(to.pointer, from.pointer, size, sync))
            }
            Command::Copy2d { to, to_pitch, from, from_pitch, width, height } => {
                u32::try_from(to_pitch.max(from_pitch).saturating_mul(height)).map_err(|_| not_native())?;
                let (to, from) = ((to.pointer, to_pitch as u32), (from.pointer, from_pitch as u32));
                self.submit(waits, want, |list, sync| list.copy_2d(to, from, width as u32, height as u32, sync))
            }
            Command::Fill { to, pattern, size } => {
                let pattern = self.native_pattern(to, pattern).ok_or_else(not_native)?;
                self.stream()?.count_fill()?;
                self.submit(waits, want, |list, sync| list.fill(to.pointer, pattern, size, sync))
            }
            // Hints take no events, so a second command carries them.
            Command::Prefetch { memory, size } => self.submit(waits, want, |list, sync| {
                hinted(list.prefetch(memory.pointer, size))?;
                list.signal_after_waits(sync)
            }),
            // The call has no wait list, so libsycl drops its dependencies; following everything keeps a chain whole.
            Command::Advise { memory, size, advice } => self.submit_as(Role::Barrier, waits, want, |list, sync| {
                for (_, advice) in ADVICE.iter().filter(|(flag, _)| advice.has(*flag)) {
                    hinted(list.advise(self.device.handle, memory.pointer, size, *advice))?;
                }
                list.barrier(sync)
            }),
            Command::Marker | Command::Barrier => self.barrier(waits, want),
        }
    }

    fn record_time(&self, waits: Waits<LevelZero>) -> Result<Event> {
        Ok(self
            .submit_as(Role::Barrier, waits, Want::From(self.context.events(true)), List::barrier)?
            .expect("a signal was asked for"))
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let mut stream = self.stream()?;
        if stream.settle(BRIEF_WAIT)? == Some(true) {
            return Ok(());
        }
        let tail = stream.tail_or_wait()?;
        drop(stream);
        tail.iter().try_for_each(|signal| signal.wait())?;
        self.stream()?.settle(Duration::ZERO).map(drop)
    }

    fn is_idle(&self) -> Result<bool> {
        self.stream()?.is_idle()
    }

    fn fence(&self, events: &mut Vec<Event>) -> Result<()> {
        if let Some(stream) = &mut *self.stream.lock() {
            events.extend(stream.fence()?.cloned().map(|signal| Event { signal, timing: None }));
        }
        Ok(())
    }

    /// The caller may destroy its native queue as soon as this returns, so Urox's work on it is finished here.
    fn close(&self) -> Result<()> {
        if self.kind.is_none() {
            let stream = self.stream.lock().take();
            drop(stream);
        }
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let (Some(kind), Some(stream)) = (self.kind, self.stream.get_mut().take()) {
            self.context.spare_streams.keep(kind, stream);
        }
    }
}
