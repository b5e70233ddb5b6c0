//! The driver's pools of device memory, which allocate and free in the order of a stream.
//!
//! A pool gives up freed memory only in a wait that covers the free. Neither a query nor a trim makes it look.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;
use urox_core::backend::DriverPool;
use urox_core::{Error, Pointer, Result};

use super::memory::{ACCESS_READ_WRITE, ALLOCATION_PINNED, Grant, Location, location};
use super::{Api, Bound, Gpu, Handle, LazyEvent, Runtime, Vendor};
use crate::host::sync::Backoff;

crate::driver_table! {
    /// A driver has all of these, or is taken to have none.
    pub struct PoolCalls;
    required {
        MemPoolCreate(*mut Handle, *const PoolProperties);
        MemPoolDestroy(Handle);
        MemPoolSetAttribute(Handle, u32, *mut c_void);
        MemPoolGetAttribute(Handle, u32, *mut c_void);
        MemPoolSetAccess(Handle, *const Grant, usize);
        MemPoolTrimTo(Handle, usize);
        MemAllocFromPoolAsync(*mut usize, usize, Handle, Handle);
        MemFreeAsync(usize, Handle);
    }
    optional {}
}

pub const ALLOW_INTERNAL_DEPENDENCIES: u32 = 3;
pub const RELEASE_THRESHOLD: u32 = 4;
pub const RESERVED_NOW: u32 = 5;
pub const USED_NOW: u32 = 7;

#[repr(C)]
pub struct PoolProperties {
    pub kind: i32,
    pub handle_types: i32,
    pub location: Location,
    /// Windows' metadata, a maximum size, and flags.
    pub unused: [usize; 9],
}

/// As `calls::call`, for this table. None of these has anything to do with another library's capture.
macro_rules! call {
    ($api:ident.$name:ident($($argument:expr),*)) => {{
        let function = $api.pool_calls.as_ref().ok_or_else(|| Error::unsupported("the driver has no pools"))?.$name;
        // SAFETY: handles and pointers given here are ones that the driver made, and outputs are writable.
        Api::<D>::check($api.beside_captures(|| unsafe { function($($argument),*) }), stringify!($name))
    }};
}

impl<D: Runtime> Bound<D> {
    /// Frees any device memory once `stream` gets there, with no wait for other streams.
    pub(crate) fn free_in_stream(&self, base: Pointer, stream: Handle) -> Result<()> {
        call!(self.MemFreeAsync(base.address(), stream))
    }
}

/// The driver's objects. The stream never has any work, so what is done in its order is done at once.
struct Parts<D: Runtime> {
    api: &'static Api<D>,
    /// Null until it has been made.
    pool: Handle,
    stream: Handle,
    /// For other streams, an event after the last free that no wait of ours is known to have covered.
    frees: Mutex<Vec<(Handle, LazyEvent<D>)>>,
}

impl<D: Runtime> Parts<D> {
    fn new(gpu: &Gpu<D>, api: Bound<D>) -> Result<Self> {
        let stream = api.create_stream(false, 0)?;
        let mut parts = Self { api: gpu.api, pool: Handle(0), stream, frees: Mutex::default() };
        let (kind, location) = (ALLOCATION_PINNED, location(gpu.device));
        call!(api.MemPoolCreate(&mut parts.pool, &PoolProperties { kind, handle_types: 0, location, unused: [0; _] }))?;
        // Otherwise the driver makes one stream wait for another, so as to reuse its memory.
        parts.set(ALLOW_INTERNAL_DEPENDENCIES, 0).map(|()| parts)
    }

    /// An attribute takes a word at most, and a shorter one is at its low end.
    fn set(&self, attribute: u32, mut value: usize) -> Result<()> {
        let api = self.api;
        call!(api.MemPoolSetAttribute(self.pool, attribute, (&raw mut value).cast()))
    }

    fn get(&self, attribute: u32) -> Result<usize> {
        let (api, mut value) = (self.api, 0usize);
        call!(api.MemPoolGetAttribute(self.pool, attribute, (&raw mut value).cast())).map(|()| value)
    }

    fn grant(&self, peer: i32, is_granted: bool) -> Result<()> {
        let (api, access) = (self.api, if is_granted { ACCESS_READ_WRITE } else { 0 });
        call!(api.MemPoolSetAccess(self.pool, &Grant { location: location(peer), access }, 1))
    }

    fn note_free(&self, api: Bound<D>, stream: Handle) -> Result<()> {
        let earlier = self.frees.lock().extract_if(.., |free| free.0 == stream).next();
        let event = earlier.map_or_else(|| LazyEvent::new(self.api, false), |(_, event)| event);
        api.record(event.get(api)?, stream).map(|()| self.frees.lock().push((stream, event)))
    }

    /// Waits for the frees that are over already.
    fn settle(&self, api: Bound<D>) -> Result<()> {
        let settles = |event| Ok::<_, Error>(api.event_is_done(event)? && api.wait_for_event(event).is_ok());
        self.frees.lock().retain(|(_, event)| event.get(api).and_then(settles).is_ok_and(|is_over| !is_over));
        api.finish_stream(self.stream)
    }

    fn empty(&self) -> Result<()> {
        let api = self.api;
        call!(api.MemPoolTrimTo(self.pool, 0))
    }

    /// The driver keeps the pool until its last allocation is freed.
    fn destroy_pool(&self) -> Result<()> {
        let api = self.api;
        call!(api.MemPoolDestroy(self.pool))
    }
}

impl<D: Runtime> Drop for Parts<D> {
    fn drop(&mut self) {
        _ = (self.pool != Handle(0)).then(|| self.destroy_pool());
        self.api.destroy_stream(self.stream);
    }
}

struct State<D: Runtime> {
    parts: Option<Arc<Parts<D>>>,
    /// The GPUs whose kernels may reach this one's memory. A pool has to be told of them.
    peers: Vec<i32>,
}

/// Urox's own pool on one GPU, which is made when it is first needed. Other libraries have their uses for the default one.
pub(crate) struct MemoryPool<D: Runtime> {
    gpu: &'static Gpu<D>,
    state: Mutex<State<D>>,
}

impl<D: Vendor> MemoryPool<D> {
    pub fn new(gpu: &'static Gpu<D>) -> Self {
        Self { gpu, state: Mutex::new(State { parts: None, peers: Vec::new() }) }
    }

    pub fn is_offered(&self) -> bool {
        let Gpu { api, device, .. } = *self.gpu;
        let is_claimed = |number| api.raw_attribute(device, number).is_ok_and(|claim| claim != 0);
        api.pool_calls.is_some() && D::POOL_ATTRIBUTE.is_some_and(is_claimed)
    }

    fn made(&self) -> Option<Arc<Parts<D>>> {
        self.state.lock().parts.clone()
    }

    fn open(&self, api: Bound<D>) -> Result<Arc<Parts<D>>> {
        if let Some(parts) = self.made() {
            return Ok(parts);
        }
        // With no lock held, since making a stream may empty the pools.
        let parts = Arc::new(Parts::new(self.gpu, api)?);
        let mut state = self.state.lock();
        state.peers.iter().try_for_each(|&peer| parts.grant(peer, true))?;
        Ok(state.parts.get_or_insert(parts).clone())
    }

    pub fn set_peer_access(&self, peer: i32, enabled: bool) -> Result<()> {
        let mut state = self.state.lock();
        state.peers.retain(|&other| other != peer);
        state.peers.extend(enabled.then_some(peer));
        state.parts.iter().try_for_each(|parts| parts.grant(peer, enabled))
    }

    pub fn close(&self) {
        self.state.lock().parts = None;
    }
}

impl<D: Vendor> DriverPool for MemoryPool<D> {
    fn allocate(&self, size: usize, keep: usize, stream: Option<usize>) -> Result<Pointer> {
        let api = self.gpu.bind()?;
        let (parts, mut address, mut backoff) = (self.open(api)?, 0, Backoff::default());
        parts.set(RELEASE_THRESHOLD, keep)?;
        call!(api.MemAllocFromPoolAsync(&mut address, size, parts.pool, stream.map_or(parts.stream, Handle)))?;
        // A wait would also make the driver give up the pool's spare memory.
        while stream.is_none() && api.stream_is_idle(parts.stream).is_ok_and(|is_idle| !is_idle) {
            backoff.pause();
        }
        // SAFETY: the driver gave it.
        Ok(unsafe { Pointer::from_address(address) })
    }

    fn free(&self, base: Pointer, stream: Option<usize>) -> Result<()> {
        let api = self.gpu.bind()?;
        let parts = self.open(api)?;
        api.free_in_stream(base, stream.map_or(parts.stream, Handle))?;
        // Without the event the memory only stays longer.
        _ = stream.map(|stream| parts.note_free(api, Handle(stream)));
        Ok(())
    }

    fn spare(&self) -> usize {
        let spare =
            |parts: Arc<Parts<D>>| Some(parts.get(RESERVED_NOW).ok()?.saturating_sub(parts.get(USED_NOW).ok()?));
        self.made().and_then(spare).unwrap_or(0)
    }

    fn trim(&self, keeps: bool) {
        if let Some((parts, Ok(api))) = self.made().map(|parts| (parts, self.gpu.bind())) {
            _ = parts.settle(api);
            _ = (!keeps).then(|| parts.empty());
        }
    }
}
