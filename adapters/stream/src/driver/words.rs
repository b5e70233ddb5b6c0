//! Words of pinned memory that a graph sets when it ends, and that the host can watch.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use urox_core::Pointer;
use urox_core::backend::MemoryKind;

use super::{Gpu, Vendor};

/// What a graph writes. A word that holds anything else is still to be written.
pub const SET: u32 = 1;
const COUNT: usize = 64;
/// Each word has a cache line to itself.
const SPACING: usize = 64;

/// The standard library's lock never needs the dynamic loader's.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Page<D: 'static> {
    gpu: &'static Gpu<D>,
    start: Pointer,
    unused: Mutex<Vec<Pointer>>,
    free: fn(&Gpu<D>, Pointer),
}

impl<D> Page<D> {
    fn word(&self, address: Pointer) -> &AtomicU32 {
        // SAFETY: the addresses in this file are aligned and inside the page, and the GPU writes a word whole.
        unsafe { AtomicU32::from_ptr(address.raw().cast()) }
    }
}

impl<D> Drop for Page<D> {
    fn drop(&mut self) {
        (self.free)(self.gpu, self.start);
    }
}

/// It is [`SET`] when it is taken.
pub(crate) struct HostWord<D: 'static> {
    pub address: Pointer,
    page: Arc<Page<D>>,
}

impl<D> std::ops::Deref for HostWord<D> {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        self.page.word(self.address)
    }
}

impl<D> Drop for HostWord<D> {
    fn drop(&mut self) {
        lock(&self.page.unused).push(self.address);
    }
}

/// A GPU's words. They share one allocation, which outlasts their owners, because freeing it waits for the device.
pub(crate) struct HostWords<D: 'static>(Mutex<Option<Arc<Page<D>>>>);

impl<D> Default for HostWords<D> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<D: Vendor> HostWords<D> {
    pub fn are_pinned(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// The first call pins memory, which holds up every thread's calls.
    pub fn take(&self, gpu: &'static Gpu<D>) -> Option<HostWord<D>> {
        if !self.are_pinned() {
            let page = Self::pin(gpu)?;
            lock(&self.0).get_or_insert_with(|| page.clone());
        }
        let page = lock(&self.0).clone()?;
        let address = {
            let mut unused = lock(&page.unused);
            // Its last owner may have left a write on its way.
            let index = unused.iter().position(|&address| page.word(address).load(Acquire) == SET)?;
            unused.swap_remove(index)
        };
        Some(HostWord { address, page })
    }

    fn pin(gpu: &'static Gpu<D>) -> Option<Arc<Page<D>>> {
        let start = gpu.bind().and_then(|api| api.allocate(MemoryKind::Host, COUNT * SPACING)).ok()?;
        let free = |gpu: &Gpu<D>, start| _ = gpu.bind().and_then(|api| api.free(MemoryKind::Host, start));
        let unused = Mutex::new((0..COUNT).map(|index| start.offset(index * SPACING)).collect());
        let page = Page { gpu, start, unused, free };
        lock(&page.unused).iter().for_each(|&address| page.word(address).store(SET, Relaxed));
        Some(Arc::new(page))
    }

    pub fn clear(&self) {
        let page = lock(&self.0).take();
        drop(page);
    }
}
