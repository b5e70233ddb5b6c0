//! Large copies between a GPU and ordinary memory, through a ring of pinned blocks.
//!
//! A driver does the same on one thread, whose `memcpy` is several times slower than the bus. Here workers share each
//! block's `memcpy` while the bus moves its neighbours. Only the caller talks to the driver, whose lock is slow to share.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use urox_core::backend::{MemoryKind, Pitches};
use urox_core::{Pointer, Result, retry_with_pools_emptied};

use super::shares::Shares;
use crate::driver::{Bound, Gpu, Handle, LazyEvent, Vendor};
use crate::host::sync::Backoff;
use crate::host::workers;

/// With less to copy, a thread does not repay being called.
const BYTES_PER_THREAD: usize = 256 << 10;
/// This many fill the bus.
const MAX_THREADS: usize = 8;
const SMALLEST_SHARE: usize = 32 << 10;
const BLOCKS: usize = 4;
/// The bus pauses for some microseconds after each block.
const BLOCK_SIZES: Range<usize> = 256 << 10..4 << 20;
/// The small ring is quicker to pin, and is enough for a program whose copies are no larger.
const RING_SIZES: [usize; 2] = [4 << 20, BLOCKS * BLOCK_SIZES.end];
const MAX_RINGS: usize = 6;
/// Pinning memory is slow, so it waits until the driver has spent about as long on copies.
const BYTES_BEFORE_PINNING: usize = 32 << 20;
/// CUDA takes a smaller upload into a buffer of its own, and so returns without waiting for the stream.
const SMALLEST_BLOCKING_UPLOAD: usize = 4 << 20;
/// One large copy is often followed by another.
const LINGER: Duration = Duration::from_micros(100);

static RINGS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    FromDevice,
}

impl Direction {
    /// From the kinds of a copy's target and source. Only copies between device and ordinary memory are staged.
    pub fn between(kinds: (Option<MemoryKind>, Option<MemoryKind>)) -> Option<Self> {
        match kinds {
            (Some(MemoryKind::Device), None) => Some(Self::ToDevice),
            (None, Some(MemoryKind::Device)) => Some(Self::FromDevice),
            _ => None,
        }
    }
}

/// Ordinary memory that is copied as if its rows followed each other with no gaps.
#[derive(Clone, Copy)]
pub struct HostRows {
    pub start: Pointer,
    pub pitches: Pitches,
    /// Bytes in a row, rows and slices.
    pub size: [usize; 3],
}

/// Puts on the stream the device's half of a block: whole rows, as those gapless bytes, to or from pinned memory.
type Bus<'a> = &'a dyn Fn(Range<usize>, Pointer) -> Result<()>;

struct Ring<D: Vendor> {
    gpu: &'static Gpu<D>,
    memory: Pointer,
    bytes: usize,
    /// Each completes when the bus is done with its block.
    events: [LazyEvent<D>; BLOCKS],
}

impl<D: Vendor> Ring<D> {
    fn new(gpu: &'static Gpu<D>, bytes: usize) -> Option<Self> {
        let api = gpu.bind().ok()?;
        RINGS.fetch_update(Relaxed, Relaxed, |rings| (rings < MAX_RINGS).then_some(rings + 1)).ok()?;
        let memory = retry_with_pools_emptied(|| api.allocate(MemoryKind::Host, bytes))
            .inspect_err(|_| _ = RINGS.fetch_sub(1, Relaxed))
            .ok()?;
        Some(Self { gpu, memory, bytes, events: [(); BLOCKS].map(|()| LazyEvent::new(gpu.api, false)) })
    }

    fn event(&self, api: Bound<D>, block: usize) -> Result<Handle> {
        self.events[block % BLOCKS].get(api)
    }
}

impl<D: Vendor> Drop for Ring<D> {
    fn drop(&mut self) {
        _ = self.gpu.bind().and_then(|api| api.free(MemoryKind::Host, self.memory));
        RINGS.fetch_sub(1, Relaxed);
    }
}

pub struct Staging<D: Vendor> {
    rings: Mutex<Vec<Ring<D>>>,
    bytes_missed: AtomicUsize,
}

impl<D: Vendor> Default for Staging<D> {
    fn default() -> Self {
        Self { rings: Mutex::default(), bytes_missed: AtomicUsize::new(0) }
    }
}

impl<D: Vendor> Staging<D> {
    /// Returns `None`, having done nothing, if the driver's own copy is the better choice. Else the copy is complete.
    pub fn copy(
        &self,
        gpu: &'static Gpu<D>,
        direction: Direction,
        to: Pointer,
        from: Pointer,
        size: usize,
        stream: Handle,
    ) -> Option<Result<()>> {
        let (device, start) = if direction == Direction::ToDevice { (to, from) } else { (from, to) };
        let by_bus = |bytes: Range<usize>, pinned| {
            let device = device.offset(bytes.start);
            let (to, from) = if direction == Direction::ToDevice { (device, pinned) } else { (pinned, device) };
            D::copy(gpu.bind()?, to, from, bytes.len(), stream)
        };
        let host = HostRows { start, pitches: Pitches { row: 1, slice: size }, size: [1, size, 1] };
        self.copy_rows(gpu, direction, host, stream, &by_bus)
    }

    /// As [`Self::copy`].
    pub fn copy_rows(
        &self,
        gpu: &'static Gpu<D>,
        direction: Direction,
        host: HostRows,
        stream: Handle,
        by_bus: Bus,
    ) -> Option<Result<()>> {
        let (size, row) = (host.size.iter().product::<usize>(), host.size[0]);
        let block = (size / BLOCKS).next_multiple_of(SMALLEST_SHARE).clamp(BLOCK_SIZES.start, BLOCK_SIZES.end);
        let block = Some(block - block % row).filter(|&block| block > 0)?;
        let threads = (size / BYTES_PER_THREAD).min(MAX_THREADS);
        let cores = (threads >= 2).then(workers::spare_cores).filter(|&cores| cores > 0)?;
        let api = gpu.bind().ok()?;
        if direction == Direction::ToDevice && size < SMALLEST_BLOCKING_UPLOAD && !api.stream_is_idle(stream).ok()? {
            return None;
        }
        // An earlier command may still be writing the source, and workers should not spin while it runs.
        if let Err(error) = api.finish_stream(stream) {
            return Some(Err(error));
        }
        let ring = self.take_ring(gpu, size)?;

        let transfer = Arc::new(StagedCopy {
            direction,
            host,
            ring: ring.memory,
            size,
            block,
            shares: Shares::default(),
            workers_wanted: AtomicUsize::new(threads - 1),
            cores,
            is_over: AtomicBool::new(false),
        });
        let copied = transfer.lead(api, &ring, by_bus, stream);
        transfer.is_over.store(true, Relaxed);
        let finished = api.finish_stream(stream);
        self.rings.lock().push(ring);
        Some(copied.and(finished))
    }

    fn take_ring(&self, gpu: &'static Gpu<D>, size: usize) -> Option<Ring<D>> {
        let bytes = RING_SIZES[usize::from(size > RING_SIZES[0])];
        let mut rings = self.rings.lock();
        let idle = rings.iter().rposition(|ring| ring.bytes >= bytes).map(|index| rings.remove(index));
        drop(rings);
        idle.or_else(|| {
            (self.bytes_missed.fetch_add(size, Relaxed) + size >= BYTES_BEFORE_PINNING).then_some(())?;
            // It holds up every call to the driver, which only a copy that takes as long again can excuse.
            (size >= BYTES_BEFORE_PINNING || gpu.becomes_idle(Duration::ZERO)).then_some(())?;
            self.bytes_missed.store(0, Relaxed);
            Ring::new(gpu, bytes)
        })
    }

    pub fn clear(&self) {
        let rings = std::mem::take(&mut *self.rings.lock());
        drop(rings);
    }
}

struct StagedCopy {
    direction: Direction,
    host: HostRows,
    ring: Pointer,
    size: usize,
    block: usize,
    shares: Shares,
    workers_wanted: AtomicUsize,
    cores: usize,
    is_over: AtomicBool,
}

impl StagedCopy {
    fn share(&self) -> usize {
        (self.block / (2 * MAX_THREADS)).max(SMALLEST_SHARE)
    }

    fn pinned(&self, offset: usize) -> Pointer {
        self.ring.offset(offset % (BLOCKS * self.block))
    }

    fn move_share(&self, share: Range<usize>) {
        let HostRows { start, pitches, size: [width, height, _] } = self.host;
        let has_gaps = pitches != Pitches { row: width, slice: width * height };
        let mut at = share.start;
        while at < share.end {
            let (x, row) = (at % width, at / width);
            let (host, pinned) = (start.offset(pitches.offset([x, row % height, row / height])), self.pinned(at));
            let length = if has_gaps { (width - x).min(share.end - at) } else { share.end - at };
            #[allow(unsafe_code)]
            // SAFETY: the share lies in the caller's rows and in the ring, and only this thread has it.
            unsafe {
                match self.direction {
                    Direction::ToDevice => urox_core::host::copy_past_caches(pinned, host, length),
                    Direction::FromDevice => urox_core::host::copy(host, pinned, length),
                }
            }
            at += length;
        }
    }

    fn lead<D: Vendor>(self: &Arc<Self>, api: Bound<D>, ring: &Ring<D>, bus: Bus, stream: Handle) -> Result<()> {
        let count = self.size.div_ceil(self.block);
        let span = |block: usize| block * self.block..((block + 1) * self.block).min(self.size);
        let by_threads = |block| {
            let (mut backoff, mut idle_since) = (Backoff::default(), None);
            self.shares.complete(
                span(block).end,
                self.share(),
                |it| self.move_share(it),
                || {
                    idle_since.get_or_insert_with(Instant::now);
                    backoff.pause();
                },
            );
            // Only a worker that has lost its core takes so long over one share.
            idle_since.filter(|since| since.elapsed() > workers::DESCHEDULED).inspect(|_| workers::give_way());
        };
        let by_bus = |block| {
            bus(span(block), self.pinned(span(block).start))?;
            api.record(ring.event(api, block)?, stream)
        };
        if self.direction == Direction::ToDevice {
            self.call_workers();
            return (0..count).try_for_each(|block| {
                (block >= BLOCKS).then(|| api.wait_for_event(ring.event(api, block)?)).transpose()?;
                by_threads(block);
                by_bus(block)
            });
        }
        (0..count.min(BLOCKS)).try_for_each(by_bus)?;
        self.call_workers();
        (0..count).try_for_each(|block| {
            api.wait_for_event(ring.event(api, block)?)?;
            by_threads(block);
            if block + BLOCKS < count { by_bus(block + BLOCKS) } else { Ok(()) }
        })
    }

    /// Each thread calls two more, so that none spends long on waking the others.
    fn call_workers(self: &Arc<Self>) {
        for _ in 0..2 {
            if self.workers_wanted.fetch_update(Relaxed, Relaxed, |wanted| wanted.checked_sub(1)).is_ok() {
                workers::try_start(self.clone(), self.cores);
            }
        }
    }
}

impl workers::Job for StagedCopy {
    fn run(self: Arc<Self>) -> Duration {
        if !self.is_over.load(Relaxed) {
            self.call_workers();
        }
        while !self.is_over.load(Relaxed) && !workers::is_exiting() {
            if !self.shares.help(self.share(), |share| self.move_share(share)) {
                thread::yield_now();
            }
        }
        LINGER
    }
}
