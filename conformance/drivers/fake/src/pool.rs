//! Memory pools, as accounts: each allocation gets fresh addresses, and the pool holds the device's bytes for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::driver::Device;
use crate::error::Result;
use crate::handles::Table;
use crate::memory;
use crate::region::Region;
use crate::stream::{Marker, Stream};

pub static POOLS: Table<Pool> = Table::new("pool", crate::error::Code::INVALID_VALUE);

pub struct Pool {
    pub device: &'static Device,
    pub books: Mutex<Books>,
}

#[derive(Default)]
pub struct Books {
    pub reserved: u64,
    pub used: u64,
    pub threshold: u64,
    /// Whether a stream may be made to wait for another's free.
    pub joins_streams: bool,
    /// The other devices whose kernels may reach the memory.
    pub peers: BTreeSet<usize>,
    /// The bytes of frees that no wait has covered. As on a real GPU, only such a wait lets the pool give them up.
    freeing: Vec<(Marker, u64)>,
}

impl Books {
    /// The spare bytes that are in none of those.
    fn idle(&mut self) -> u64 {
        self.freeing.retain(|(marker, bytes)| *bytes > 0 && !marker.was_awaited());
        self.reserved - self.used - self.freeing.iter().map(|(_, bytes)| bytes).sum::<u64>()
    }
}

impl Pool {
    pub fn allocate(self: &Arc<Self>, size: u64, stream: &Arc<Stream>) -> Result<u64> {
        stream.frontier()?;
        let mut books = self.books.lock();
        let (idle, joins_streams) = (books.idle(), books.joins_streams);
        let is_usable = |free: &&mut (Marker, u64)| joins_streams || free.0.is_of(stream) || free.0.is_reached();
        let usable: Vec<_> = books.freeing.iter_mut().filter(is_usable).collect();
        let growth = size.saturating_sub(idle + usable.iter().map(|free| free.1).sum::<u64>());
        let address = memory::allocate_in_pool(self, size, growth)?.address;
        let mut wanted = size.saturating_sub(idle + growth);
        for (marker, bytes) in usable {
            let (taken, marker) = (wanted.min(*bytes), marker.clone());
            (wanted, *bytes) = (wanted - taken, *bytes - taken);
            if taken > 0 && !marker.is_of(stream) && !marker.is_reached() {
                stream.submit(move || {
                    marker.wait();
                    Ok(())
                })?;
            }
        }
        (books.reserved, books.used) = (books.reserved + growth, books.used + size);
        Ok(address)
    }

    /// The bytes can be had by the stream of `done` at once, and by others when it is reached.
    pub fn note_free(&self, region: &Region, done: Option<Marker>) {
        let mut books = self.books.lock();
        books.used -= region.size;
        books.freeing.extend(done.map(|marker| (marker, region.size)));
    }

    pub fn trim(&self, keep: u64) {
        let mut books = self.books.lock();
        let bytes = books.idle().min(books.reserved.saturating_sub(keep));
        books.reserved -= bytes;
        self.device.bytes_in_use.fetch_sub(bytes, SeqCst);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.device.bytes_in_use.fetch_sub(self.books.get_mut().reserved, SeqCst);
    }
}

/// A wait by the host, after which each pool keeps only its threshold.
pub fn wait_and_trim<'a>(markers: impl IntoIterator<Item = &'a Marker>) {
    markers.into_iter().for_each(Marker::wait_on_host);
    for pool in POOLS.all() {
        let threshold = pool.books.lock().threshold;
        pool.trim(threshold);
    }
}
