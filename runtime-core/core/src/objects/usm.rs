//! A context's unified shared memory, which comes from the pool.

use std::sync::Arc;

use urox_abi::*;

use super::Device;
use super::work::Work;
use crate::backend::{Backend, Context as _, Device as _, Memory, MemoryKind};
use crate::base::trace;
use crate::info::DeviceQuery;
use crate::pool::{Allocation, Allocator, Heap, Location, POOL, Request, Terms, not_an_allocation};
use crate::{Pointer, Reply, Result, Shared, ensure, settings};

pub(crate) struct Usm<B: Backend> {
    /// Host memory, and then the device and shared memory of each device.
    heaps: Vec<Arc<Heap>>,
    /// For each device, the memory that comes from its driver's own pool.
    carved: Vec<Option<Arc<Heap>>>,
    work: Work<B>,
    devices: Arc<[Shared<Device<B>>]>,
}

struct BackendAllocator<B: Backend> {
    context: Arc<B::Context>,
    kind: MemoryKind,
    device: Option<Shared<Device<B>>>,
}

impl<B: Backend> BackendAllocator<B> {
    fn device(&self) -> Option<&B::Device> {
        self.device.as_ref().map(|device| &device.inner)
    }
}

impl<B: Backend> Allocator for BackendAllocator<B> {
    fn allocate(&self, size: usize) -> Result<Pointer> {
        self.context.allocate(self.kind, self.device(), size)
    }

    fn free(&self, base: Pointer) -> Result<()> {
        self.context.free(self.kind, self.device(), base)
    }

    fn free_without_waiting(&self, base: Pointer) -> Result<bool> {
        self.context.free_without_waiting(self.kind, self.device(), base)
    }

    fn free_memory(&self) -> Option<u64> {
        self.device.as_ref()?.root().inner.free_memory().ok()
    }
}

fn new_heap<B: Backend>(work: &Work<B>, devices: &[Shared<Device<B>>], location: Location) -> Heap {
    let (kind, device) = (location.kind, location.device.map(|index| &devices[index]));
    let memory = device.unwrap_or(&devices[0]).root().inner.describe().memory;
    // Other libraries and processes share the device, so the pool keeps only a small part of its memory.
    let cap = settings::POOL_SIZE.get().unwrap_or((memory / 32).min(2 << 30));
    let (key, free_stalls_other_threads) = (device.map_or(0, |it| it.pool_key()), B::FREE_STALLS_OTHER_THREADS);
    let is_unified = |device: &Device<B>| Reply::capture(|it| device.inner.info(DeviceQuery::HostUnifiedMemory(it)));
    let place = || device.map(|device| format!(" of {}", device.label())).unwrap_or_default();
    Heap {
        allocator: Box::new(BackendAllocator { context: work.context.clone(), kind, device: device.cloned() }),
        driver_pool: None,
        context: work.owner.id,
        location,
        budget: POOL.budget(Terms { device: key, kind, memory, cap, free_stalls_other_threads }),
        max_allocation: device.map_or(1 << 47, |device| device.inner.describe().max_allocation),
        migrates: kind == MemoryKind::Shared && device.is_some_and(|it| is_unified(it).is_ok_and(|unified| !unified)),
        label: trace::reporter().map(|_| format!("{kind:?} memory{}", place())),
    }
}

impl<B: Backend> Usm<B> {
    pub fn new(work: &Work<B>, devices: &Arc<[Shared<Device<B>>]>) -> Self {
        let on_device = |device| [MemoryKind::Device, MemoryKind::Shared].map(|kind| Location::new(kind, device));
        let locations = [Location::HOST].into_iter().chain((0..devices.len()).flat_map(on_device));
        let carved = |index: usize| {
            let driver_pool = Some(devices[index].inner.driver_pool()?);
            Some(Arc::new(Heap { driver_pool, ..new_heap(work, devices, Location::new(MemoryKind::Device, index)) }))
        };
        Self {
            heaps: locations.map(|location| Arc::new(new_heap(work, devices, location))).collect(),
            carved: (0..devices.len()).map(carved).collect(),
            work: Work { owner: work.owner.clone(), context: work.context.clone() },
            devices: devices.clone(),
        }
    }

    #[inline]
    pub fn heap(&self, Location { kind, device }: Location) -> &Arc<Heap> {
        &self.heaps[device.map_or(0, |device| 1 + 2 * device + usize::from(kind == MemoryKind::Shared))]
    }

    /// Its blocks have no IPC handles.
    pub fn carved_heap(&self, Location { kind, device }: Location) -> Option<&Arc<Heap>> {
        self.carved[device.filter(|_| kind == MemoryKind::Device)?].as_ref()
    }

    #[inline]
    pub fn allocate(&self, location: Location, size: usize, alignment: usize) -> Result<Pointer> {
        let heap = self.heap(location);
        POOL.allocate(heap, Request::new(heap, size, alignment)?)
    }

    /// Host USM that holds a copy of `bytes`.
    #[allow(unsafe_code)]
    pub fn allocate_copy(&self, bytes: &[u8]) -> Result<Pointer> {
        let pointer = self.allocate(Location::HOST, bytes.len(), 0)?;
        // SAFETY: the allocation is new, in host memory, and of that size.
        unsafe { crate::host::copy(pointer, Pointer::new(bytes.as_ptr()), bytes.len()) };
        Ok(pointer)
    }

    /// Takes memory of any context, or of a native library. It waits only where memory is short.
    #[inline]
    pub fn free(&self, pointer: Pointer) -> Result<()> {
        POOL.free(pointer, true).unwrap_or_else(|| self.free_foreign(pointer))
    }

    /// For memory that core itself has taken from the pool, on behalf of a command. It never waits.
    pub fn free_temporary(&self, pointer: Pointer) -> Result<()> {
        POOL.free(pointer, false).unwrap_or_else(|| Err(not_an_allocation(pointer)))
    }

    #[cold]
    pub fn free_foreign(&self, pointer: Pointer) -> Result<()> {
        let context = &self.work.context;
        let memory =
            context.identify(pointer).filter(|it| it.base == pointer).ok_or_else(|| not_an_allocation(pointer))?;
        let device = self.devices.iter().map(|device| &device.inner).find(|it| it.native().ok() == memory.device);
        self.work.wait();
        context.free(memory.kind, device, pointer)
    }

    /// `None` if the pointer is in none of this context's blocks; `Some(None)` if its block has been freed.
    pub fn allocation_at(&self, pointer: Pointer) -> Option<Option<Allocation>> {
        POOL.allocation_at(self.work.owner.id, pointer)
    }

    /// Tells a pointer's kind, having checked that `size` bytes from it stay inside its allocation.
    #[inline]
    pub fn memory(&self, pointer: Pointer, size: usize) -> Result<Memory> {
        ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "a memory command needs a size above zero");
        let allocation = self.allocation_at(pointer).flatten();
        let end = allocation.map_or(usize::MAX, |allocation| allocation.start.address() + allocation.size);
        let room = end.saturating_sub(pointer.address());
        ensure!(
            size <= room,
            UR_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes at {:#x} run past the end of their allocation, which leaves {room}; check whether the size \
             counts bytes or elements",
            pointer.address()
        );
        Ok(Memory { pointer, kind: allocation.map(|allocation| allocation.location.kind) })
    }
}
