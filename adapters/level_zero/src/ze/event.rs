//! Events, and the pools that hold their storage.

use std::sync::Arc;

use super::*;

pub struct EventPool {
    handle: Plain<ze_event_pool_handle_t>,
    _context: Arc<Context>,
}

impl EventPool {
    /// A pool that the host and all of the driver's devices can see.
    pub fn new(context: &Arc<Context>, count: u32, timed: bool) -> Result<Arc<Self>> {
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | if timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let desc = record!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, flags, count);
        let handle = created(|out| call!(zeEventPoolCreate(*context.handle, &desc, 0, null_mut(), out)))?;
        Ok(Arc::new(Self { handle, _context: context.clone() }))
    }

    /// An event that makes its command's writes visible to the host.
    pub fn event(self: &Arc<Self>, index: u32) -> Result<Event> {
        let desc = record!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC, index, signal: ZE_EVENT_SCOPE_FLAG_HOST);
        let handle = created(|out| call!(zeEventCreate(*self.handle, &desc, out)))?;
        Ok(Event { handle, owned: true, _pool: Some(self.clone()) })
    }
}

impl Drop for EventPool {
    fn drop(&mut self) {
        destroy!(zeEventPoolDestroy(*self.handle));
    }
}

/// An entry of a wait list.
pub type RawEvent = Plain<ze_event_handle_t>;

pub struct Event {
    handle: RawEvent,
    owned: bool,
    _pool: Option<Arc<EventPool>>,
}

impl Event {
    pub fn adopt(native: usize, owned: bool) -> Self {
        Self { handle: Plain::from_native(native), owned, _pool: None }
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    pub fn raw(&self) -> RawEvent {
        self.handle
    }

    #[inline]
    pub fn is_signalled(&self) -> Result<bool> {
        poll!(zeEventQueryStatus(*self.handle))
    }

    pub fn wait(&self) -> Result<()> {
        call!(zeEventHostSynchronize(*self.handle, FOREVER))
    }

    #[inline]
    pub fn reset(&self) -> Result<()> {
        call!(zeEventHostReset(*self.handle))
    }

    /// When the command began and ended, in the low bits of the device's timer.
    pub fn ticks(&self) -> Result<(u64, u64)> {
        let blank = ze_kernel_timestamp_result_t::default();
        let times = filled(blank, |out| call!(zeEventQueryKernelTimestamp(*self.handle, out)))?.global;
        Ok((times.kernelStart, times.kernelEnd))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.owned {
            destroy!(zeEventDestroy(*self.handle));
        }
    }
}
