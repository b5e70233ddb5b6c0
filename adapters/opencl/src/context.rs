//! Contexts and their USM.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::{self, ALIGNMENT, ForeignMemory, MemoryKind};
use urox_core::{Error, Pointer, Result};

use crate::device::Device;
use crate::driver::{Addressing, ClContext, ClEvent, Extensions};
use crate::event::Event;
use crate::{OpenCl, interop, platform};

#[derive(Clone)]
pub struct Context(Arc<State>);

pub struct State {
    /// Stands for every command that the host has carried out itself.
    completed: OnceLock<Event>,
    pub serial: u64,
    pub handle: ClContext,
    pub devices: Vec<Device>,
    pub addressing: Addressing,
    pub svm: Mutex<SvmList>,
}

#[derive(Default)]
pub struct SvmList {
    /// The start of each allocation, by the aligned address within it that core was given.
    pub starts: BTreeMap<Pointer, Pointer>,
    pub changes: u64,
}

impl std::ops::Deref for Context {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Context {
    fn wrap(handle: ClContext, devices: Vec<Device>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let svm = |device: &Device| device.handle.info(CL_DEVICE_SVM_CAPABILITIES).value().unwrap_or(0);
        let common = devices.iter().map(svm).fold(!0, |all, one: cl_device_svm_capabilities| all & one);
        let has_usm = devices.iter().all(|device| matches!(device.addressing, Addressing::Usm(_)));
        let addressing = if has_usm { devices[0].addressing } else { Addressing::Svm(common) };
        let svm = Mutex::default();
        Self(Arc::new(State {
            completed: OnceLock::new(),
            serial: MADE.fetch_add(1, Relaxed),
            handle,
            devices,
            addressing,
            svm,
        }))
    }

    pub fn functions(&self) -> &'static Extensions {
        self.devices[0].functions
    }

    pub fn completed_event(&self) -> Result<Event> {
        if let Some(event) = self.completed.get() {
            return Ok(event.clone());
        }
        let event = Event::complete(ClEvent::completed(&self.handle)?);
        Ok(self.completed.get_or_init(|| event).clone())
    }
}

impl backend::Context<OpenCl> for Context {
    fn new(devices: &[&Device]) -> Result<Self> {
        let handle = ClContext::create(&devices.iter().map(|device| &device.handle).collect::<Vec<_>>())?;
        Ok(Self::wrap(handle, devices.iter().copied().cloned().collect()))
    }

    fn adopt(native: usize, _: &[&Device], owned: bool) -> Result<(Self, Vec<usize>)> {
        let natives: Vec<usize> = ClContext::adopt(native, false)?.info(CL_CONTEXT_DEVICES).list()?;
        let devices: Vec<_> = natives.iter().map(|&native| platform::borrowed_device(native)).collect::<Result<_>>()?;
        if devices.is_empty() {
            return Err(Error::new(UR_RESULT_ERROR_INVALID_CONTEXT, "the native context has no device"));
        }
        Ok((Self::wrap(ClContext::adopt(interop::shared(native), owned)?, devices), natives))
    }

    fn native(&self) -> Result<usize> {
        Ok(interop::shared(self.handle.native()))
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&Device>, size: usize) -> Result<Pointer> {
        let allocate = |size| self.addressing.allocate(&self.handle, kind, device.map(|device| &device.handle), size);
        let mut start = allocate(size)?;
        if let Addressing::Usm(_) = self.addressing {
            return Ok(start);
        }
        if !start.address().is_multiple_of(ALIGNMENT) {
            self.addressing.free(&self.handle, start)?;
            start = allocate(size + ALIGNMENT)?;
        }
        let aligned = Pointer::from_address(start.address().next_multiple_of(ALIGNMENT));
        let mut svm = self.svm.lock();
        svm.starts.insert(aligned, start);
        svm.changes += 1;
        Ok(aligned)
    }

    fn free(&self, _: MemoryKind, _: Option<&Device>, pointer: Pointer) -> Result<()> {
        let start = {
            let mut svm = self.svm.lock();
            svm.changes += 1;
            svm.starts.remove(&pointer).unwrap_or(pointer)
        };
        interop::note_release();
        self.addressing.free(&self.handle, start)
    }

    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        self.addressing.identify(&self.handle, pointer)
    }

    fn copies_2d(&self) -> bool {
        false
    }
}
