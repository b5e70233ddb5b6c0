//! Large copies between a GPU and ordinary memory, through pinned memory on several threads.
//!
//! A driver does the same on one thread, whose `memcpy` is several times slower than the bus.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};
use urox_core::backend::MemoryKind;
use urox_core::{Error, Pointer, Result, contain, settings};

use crate::channel::mark::LazyEvent;
use crate::driver::{Driver, Handle};
use crate::{Gpu, crew};

fn tune(name: &str, default: usize) -> usize {
    settings::number(name).unwrap_or(default)
}
/// Below this, waking threads costs more than they save.
static SMALLEST_COPY: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| tune("T_SMALLEST", 1 << 20));
static BYTES_PER_THREAD: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| tune("T_PER_THREAD", 512 << 10));
static MAX_THREADS: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| tune("T_THREADS", 8));
static CHUNK: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| tune("T_CHUNK", 1 << 20));
/// Pinning memory is slow, so each tray is made only after this many more bytes have been copied.
const BYTES_PER_NEW_TRAY: usize = 16 << 20;
const MAX_PINNED: usize = 96 << 20;

static PINNED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    FromDevice,
}

/// One thread's pinned memory: two halves, one with the bus while the other is with the thread.
struct Tray<D: Driver> {
    gpu: &'static Gpu<D>,
    memory: Pointer,
    /// Completes when the bus is done with that half.
    events: [LazyEvent<D>; 2],
}

impl<D: Driver> Tray<D> {
    fn new(gpu: &'static Gpu<D>) -> Option<Self> {
        let bytes = 2 * *CHUNK;
        PINNED.fetch_update(Relaxed, Relaxed, |pinned| Some(pinned + bytes).filter(|&it| it <= MAX_PINNED)).ok()?;
        let memory =
            gpu.api.allocate(MemoryKind::Host, bytes).inspect_err(|_| _ = PINNED.fetch_sub(bytes, Relaxed)).ok()?;
        Some(Self { gpu, memory, events: [(); 2].map(|()| LazyEvent::new(gpu.api, false)) })
    }

    fn half(&self, turn: usize) -> Result<(Pointer, Handle)> {
        Ok((self.memory.offset(turn % 2 * *CHUNK), self.events[turn % 2].get()?))
    }
}

impl<D: Driver> Drop for Tray<D> {
    fn drop(&mut self) {
        _ = self.gpu.api.free(MemoryKind::Host, self.memory);
        PINNED.fetch_sub(2 * *CHUNK, Relaxed);
    }
}

pub struct Staging<D: Driver> {
    trays: Mutex<Vec<Tray<D>>>,
    /// Bytes copied that have not yet been spent on making a tray.
    credit: AtomicUsize,
}

impl<D: Driver> Default for Staging<D> {
    fn default() -> Self {
        Self { trays: Mutex::default(), credit: AtomicUsize::new(0) }
    }
}

impl<D: Driver> Staging<D> {
    /// Returns `None`, having done nothing, if the driver's own copy is the better choice.
    pub fn copy(
        &self,
        gpu: &'static Gpu<D>,
        direction: Direction,
        to: Pointer,
        from: Pointer,
        size: usize,
        stream: Handle,
    ) -> Option<Result<()>> {
        if size < *SMALLEST_COPY {
            return None;
        }
        let cores = crew::spare_cores();
        let trays = self.take_trays(gpu, (size / *BYTES_PER_THREAD).min(*MAX_THREADS).min(cores + 1), size)?;
        let threads = trays.len();
        let transfer = Arc::new(Transfer {
            gpu,
            direction,
            to,
            from,
            size,
            stream,
            chunk: (size / (4 * threads)).next_multiple_of(64 << 10).clamp(128 << 10, *CHUNK),
            claimed: AtomicUsize::new(0),
            trays: Mutex::new(trays),
            at_work: RwLock::new(()),
            failure: Mutex::new(None),
        });
        // An earlier command may still be writing the source, and helpers should not spin while it runs.
        let result = gpu.api.finish_stream(stream).and_then(|()| {
            (1..threads).for_each(|_| _ = crew::try_start(transfer.clone(), cores));
            crew::Job::run(&*transfer);
            drop(transfer.at_work.write());
            transfer.failure.lock().take().map_or(Ok(()), Err)
        });
        let _latecomers_wait = transfer.at_work.write();
        self.trays.lock().append(&mut transfer.trays.lock());
        Some(result)
    }

    /// At least two, since one thread does no better than the driver.
    fn take_trays(&self, gpu: &'static Gpu<D>, wanted: usize, size: usize) -> Option<Vec<Tray<D>>> {
        if wanted < 2 {
            return None;
        }
        let mut trays = self.trays.lock();
        if trays.len() < wanted {
            let mut credit = self.credit.load(Relaxed) + size;
            while trays.len() < wanted && credit >= BYTES_PER_NEW_TRAY {
                credit -= BYTES_PER_NEW_TRAY;
                trays.extend(Tray::new(gpu));
            }
            self.credit.store(credit.min(BYTES_PER_NEW_TRAY), Relaxed);
        }
        let keep = trays.len().saturating_sub(wanted);
        (trays.len() >= 2).then(|| trays.split_off(keep))
    }

    pub fn clear(&self) {
        self.trays.lock().clear();
    }
}

struct Transfer<D: Driver> {
    gpu: &'static Gpu<D>,
    direction: Direction,
    to: Pointer,
    from: Pointer,
    size: usize,
    stream: Handle,
    chunk: usize,
    /// How many bytes threads have taken on.
    claimed: AtomicUsize,
    trays: Mutex<Vec<Tray<D>>>,
    /// Each thread holds it shared while it has a tray, so the caller can wait for them all.
    at_work: RwLock<()>,
    failure: Mutex<Option<Error>>,
}

impl<D: Driver> Transfer<D> {
    /// The offset and length of each chunk that this thread gets.
    fn chunks(&self) -> impl Iterator<Item = (usize, usize)> {
        let offsets = std::iter::repeat_with(|| self.claimed.fetch_add(self.chunk, Relaxed));
        offsets.take_while(|&offset| offset < self.size).map(|offset| (offset, self.chunk.min(self.size - offset)))
    }

    fn send(&self, tray: &Tray<D>) -> Result<()> {
        for (turn, (offset, length)) in self.chunks().enumerate() {
            let (api, (pinned, event)) = (self.gpu.bind()?, tray.half(turn)?);
            api.wait_for_event(event)?;
            move_bytes(pinned, self.from.offset(offset), length);
            api.driver.copy(self.to.offset(offset), pinned, length, self.stream)?;
            api.record(event, self.stream)?;
        }
        Ok(())
    }

    fn receive(&self, tray: &Tray<D>) -> Result<()> {
        let unload = |(pinned, event, offset, length)| {
            self.gpu.api.wait_for_event(event).map(|()| move_bytes(self.to.offset(offset), pinned, length))
        };
        let mut in_flight = None;
        for (turn, (offset, length)) in self.chunks().enumerate() {
            let (api, (pinned, event)) = (self.gpu.bind()?, tray.half(turn)?);
            // Another stream may still be sending from this half.
            if turn < 2 {
                api.wait_for_event(event)?;
            }
            api.driver.copy(pinned, self.from.offset(offset), length, self.stream)?;
            api.record(event, self.stream)?;
            in_flight.replace((pinned, event, offset, length)).map(unload).transpose()?;
        }
        in_flight.map_or(Ok(()), unload)
    }
}

impl<D: Driver> crew::Job for Transfer<D> {
    fn run(&self) {
        let _at_work = self.at_work.read();
        let Some(tray) = self.trays.lock().pop() else { return };
        let moved =
            contain(|| if self.direction == Direction::ToDevice { self.send(&tray) } else { self.receive(&tray) });
        if let Err(error) = moved {
            self.failure.lock().get_or_insert(error);
        }
        self.trays.lock().push(tray);
    }
}

#[allow(unsafe_code)]
fn move_bytes(to: Pointer, from: Pointer, length: usize) {
    // SAFETY: one side is part of the caller's range, which only this thread has claimed, and the other its own tray.
    unsafe { to.raw().cast::<u8>().copy_from_nonoverlapping(from.raw().cast(), length) }
}
