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
/// It holds up every thread's calls too, so it waits for an idle GPU. Reads behind longer work gain little anyway.
const PATIENCE: Duration = Duration::from_micros(30);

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
    #[allow(unsafe_code)]
    pub fn deliver(self, to: Pointer, size: usize) {
        // SAFETY: `to` is the ordinary memory that the command names, and the buffer has as many bytes.
        unsafe { urox_core::host::copy(to, self.memory, size) };
        self.home.0.lock().free.push(self.memory);
    }
}

impl BounceBuffers {
    pub fn take<D: Vendor>(&self, gpu: &Gpu<D>) -> Option<BounceBuffer<'_>> {
        let mut stock = self.0.lock();
        if stock.allocation.is_none() {
            stock.reads_missed = (stock.reads_missed + 1) % READS_BEFORE_PINNING;
            let api = (stock.reads_missed == 0 && gpu.becomes_idle(PATIENCE)).then(|| gpu.bind().ok())??;
            let pinned = retry_with_pools_emptied(|| api.allocate(MemoryKind::Host, COUNT * BYTES));
            let start = *stock.allocation.insert(pinned.ok()?);
            stock.free.extend((0..COUNT).map(|index| start.offset(index * BYTES)));
        }
        stock.free.pop().map(|memory| BounceBuffer { memory, home: self })
    }

    pub fn clear<D: Vendor>(&self, api: Bound<D>) {
        if let Some(allocation) = std::mem::take(&mut *self.0.lock()).allocation {
            _ = api.free(MemoryKind::Host, allocation);
        }
    }
}
