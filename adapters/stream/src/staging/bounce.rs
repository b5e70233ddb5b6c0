//! Pinned memory for small reads, which the drivers are slow to deliver into ordinary memory.

use std::time::Duration;

use parking_lot::Mutex;
use urox_core::backend::MemoryKind;
use urox_core::{Pointer, retry_with_pools_emptied};

use crate::driver::{Bound, Gpu, Vendor};

pub const BYTES: usize = 256 << 10;
const COUNT: usize = 4;
/// Pinning memory is slow, and a program that reads once or twice would not repay it.
const READS_BEFORE_PINNING: u32 = 32;

#[derive(Default)]
struct Stock {
    allocation: Option<Pointer>,
    free: Vec<Pointer>,
    reads_missed: u32,
}

#[derive(Default)]
pub struct BounceBuffers(Mutex<Stock>);

pub struct BounceBuffer<'a> {
    pub memory: Pointer,
    home: &'a BounceBuffers,
}

impl BounceBuffer<'_> {
    /// Only now is it known that nothing will write to it, so a buffer that is dropped instead stays out of use.
    ///
    /// # Safety
    /// `to` is host memory of that size, which nothing else is using.
    #[allow(unsafe_code)]
    pub unsafe fn deliver(self, to: Pointer, size: usize) {
        assert!(size <= BYTES);
        // SAFETY: the caller's promise.
        unsafe { urox_core::host::copy(to, self.memory, size) };
        self.home.0.lock().free.push(self.memory);
    }
}

impl BounceBuffers {
    pub fn take(&self) -> Option<BounceBuffer<'_>> {
        self.0.lock().free.pop().map(|memory| BounceBuffer { memory, home: self })
    }

    /// Tells of a read that found none, once that read is over. Pinning holds up every thread's calls, so it is left for
    /// when the GPU is idle.
    pub fn note_missed<D: Vendor>(&self, gpu: &Gpu<D>) {
        let mut stock = self.0.lock();
        stock.reads_missed = (stock.reads_missed + 1) % READS_BEFORE_PINNING;
        if stock.allocation.is_none() && stock.reads_missed == 0 && gpu.becomes_idle(Duration::ZERO) {
            stock.allocation = retry_with_pools_emptied(|| gpu.bind()?.allocate(MemoryKind::Host, COUNT * BYTES)).ok();
            stock.free =
                stock.allocation.iter().flat_map(|start| (0..COUNT).map(|it| start.offset(it * BYTES))).collect();
        }
    }

    pub fn clear<D: Vendor>(&self, api: Bound<D>) {
        if let Some(allocation) = std::mem::take(&mut *self.0.lock()).allocation {
            _ = api.free(MemoryKind::Host, allocation);
        }
    }
}
