//! Primary contexts, and the one that each thread has current.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::driver::{self, Device};
use crate::error::{Code, Error, Result};
use crate::handles::Handle;
use crate::module::{FUNCTIONS, MODULES};
use crate::stream::{EVENTS, Marker, STREAMS, Stream};
use crate::{calls, memory};

/// A primary context keeps its handle when it is destroyed and made again.
const FIRST_HANDLE: Handle = 0xc0de << 32;

thread_local! {
    pub static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

pub struct Context {
    pub device: &'static Device,
    /// Every stream that has work or may get some, even if its handle has been destroyed.
    pub streams: Mutex<Vec<Arc<Stream>>>,
    pub default_stream: Mutex<Option<Arc<Stream>>>,
    /// The devices whose memory this context's kernels may reach.
    pub peers: Mutex<BTreeSet<usize>>,
    /// What the last command of a high-priority stream waits for, under `UROX_FAKE_STALLS`.
    pub hardware_queue: Mutex<Vec<Marker>>,
    /// Held by a kernel that fills every multiprocessor, likewise.
    pub multiprocessors: parking_lot::ReentrantMutex<()>,
    fault: OnceLock<Error>,
}

impl Context {
    pub fn retain(device: &'static Device) -> Handle {
        let mut primary = device.primary.lock();
        let (context, references) = primary.get_or_insert_with(|| {
            device.contexts_created.fetch_add(1, Relaxed);
            let (streams, default_stream, peers, hardware_queue, multiprocessors, fault) = Default::default();
            (Arc::new(Self { device, streams, default_stream, peers, hardware_queue, multiprocessors, fault }), 0)
        });
        *references += 1;
        context.handle()
    }

    pub fn release(device: &Device) -> Result {
        let mut primary = device.primary.lock();
        let (_, references) = primary.as_mut().ok_or(Code::INVALID_CONTEXT.because("the context is not retained"))?;
        *references -= 1;
        if let Some((context, _)) = primary.take_if(|(_, references)| *references == 0) {
            context.destroy();
        }
        Ok(())
    }

    fn destroy(&self) {
        // Work that is still pending is lost, and kernels stop where they are.
        let _ = self.fault.set(Code::CONTEXT_IS_DESTROYED.because("the context has been destroyed"));
        self.default_stream.lock().take();
        std::mem::take(&mut *self.streams.lock()).iter().for_each(|stream| stream.close());
        STREAMS.remove_where(|stream| stream.context.is(self));
        EVENTS.remove_where(|event| event.context.is(self));
        FUNCTIONS.remove_where(|function| function.context.is(self));
        MODULES.remove_where(|module| module.context.is(self));
        memory::free_all(self.device);
    }

    pub fn handle(&self) -> Handle {
        Self::handle_of(self.device)
    }

    pub fn handle_of(device: &Device) -> Handle {
        FIRST_HANDLE + 16 * device.ordinal
    }

    pub fn device_of(handle: Handle) -> Result<&'static Device> {
        let device = driver::devices()?.iter().find(|device| Self::handle_of(device) == handle);
        device.ok_or(Code::INVALID_CONTEXT.because("the thread has no current context, or the handle is not a context"))
    }

    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let context = Self::device_of(handle)?.primary.lock().as_ref().map(|(context, _)| context.clone());
        context.ok_or(Code::CONTEXT_IS_DESTROYED.because("the primary context is not retained"))
    }

    /// The calling thread's context, if it can take calls.
    pub fn current() -> Result<Arc<Self>> {
        let context = Self::find(CURRENT.get())?;
        context.admit().map(|()| context)
    }

    /// The checks that every call about this context begins with.
    pub fn admit(&self) -> Result {
        calls::concerns_device(self.device.ordinal)?;
        self.check_health()
    }

    pub fn check_health(&self) -> Result {
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Makes every later call fail, as a fault on a real GPU does.
    pub fn fail(&self, fault: Error) {
        self.fault.get_or_init(|| {
            calls::note("the device", &fault);
            fault
        });
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    /// For a call that can wait for the whole device on a real GPU.
    pub fn stall(&self) -> Result {
        if crate::config::SETTINGS.stalls { self.synchronize() } else { Ok(()) }
    }

    pub fn synchronize(&self) -> Result {
        let markers: Vec<_> = self.streams.lock().iter().map(Stream::mark).collect();
        crate::pool::wait_and_trim(&markers);
        self.check_health()
    }
}
